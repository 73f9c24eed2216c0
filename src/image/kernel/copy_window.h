#pragma once

#include <cstdint>

#include "image/pass.h"

namespace headrace::image {

/// Runs a pass that only crops, pads or flips. `source` holds the pass's source rectangle, and
/// `out` is planar.
void copy_window(const View& source, const Pass& pass, uint8_t* out);

}  // namespace headrace::image
