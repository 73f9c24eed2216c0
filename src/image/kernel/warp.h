#pragma once

#include "image/kernel/planes.h"
#include "image/operation.h"

namespace headrace::image {

/// `out` has the warp's size. Only one or three planes of 8 or 16 bits can be blended. Nearest and
/// bilinear sampling are torchvision's, and bicubic is Pillow's.
void warp(const Planes& in, const Warp& warp, const Planes& out, Scratch& scratch);

}  // namespace headrace::image
