#pragma once

#include "image/kernel/planes.h"
#include "image/operation.h"

namespace headrace::image {

/// Changes one or three planes of 8 or 16 bits in place. It rounds as torchvision does on uint8.
void adjust_color(const Planes& planes, const Adjust& adjust);

}  // namespace headrace::image
