#pragma once

#include "image/kernel/planes.h"
#include "image/operation.h"

// Filters on 8 or 16 bits. `out` has the shape of `in`, and other memory.
namespace headrace::image {

/// The image is reflected at its edges.
void blur(const Planes& in, const Blur& blur, const Planes& out, Scratch& scratch);

/// The outermost pixels stay as they are.
void sharpen(const Planes& in, const Sharpen& sharpen, const Planes& out);

}  // namespace headrace::image
