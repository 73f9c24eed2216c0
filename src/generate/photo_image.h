#pragma once

#include <cstddef>
#include <vector>

#include "core/random.h"

namespace headrace::generate {

/// Returns a JPEG file that costs about as much to store and decode as an ImageNet photo, if
/// `longer_side` is 500. Pictures of one `label` share a look that a model can learn.
std::vector<std::byte> synthetic_photo(int label, int longer_side, Random random);

}  // namespace headrace::generate
