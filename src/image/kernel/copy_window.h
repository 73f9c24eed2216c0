#pragma once

#include <cstdint>

#include "image/pass.h"

namespace headrace::image {

/// Maps `index` on a padded axis to the input sample that shows there. `mode` must not be constant.
int fold(int index, int length, PaddingMode mode);

/// Runs a pass that only crops, pads or flips. `source` holds the pass's source rectangle, and
/// `out` is planar.
void copy_window(const View& source, const Pass& pass, uint8_t* out);

}  // namespace headrace::image
