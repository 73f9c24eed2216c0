#pragma once

#include "image/kernel/format.h"
#include "image/kernel/planes.h"
#include "image/operation.h"

namespace headrace::image {

/// Erases in planes of 8 or 16 bits. As in torchvision, noise is cut to a whole number and wraps
/// round.
void erase_pixels(const Planes& planes, const Erase& erase);

/// Erases in a finished image of that size, which must be normalised, as must `erase`.
void erase_values(const Output& out, Size size, int channels, const Erase& erase);

}  // namespace headrace::image
