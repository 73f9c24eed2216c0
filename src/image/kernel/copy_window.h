#pragma once

#include <cstdint>

#include "image/pass.h"

namespace headrace::image {

/// Runs a pass that does not scale. `source` is the pass's source, and `out` is planar.
void copy_window(const View& source, const Pass& pass, uint8_t* out);

}  // namespace headrace::image
