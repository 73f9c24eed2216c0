#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "headrace/image.h"

namespace headrace::image {

/// Encodes contiguous, interleaved RGB as a baseline JPEG file. The chroma is 4:2:0 if `subsample`
/// is set, and at full resolution if not.
std::vector<std::byte> encode_jpeg(const uint8_t* rgb, Size size, int quality, bool subsample);

}  // namespace headrace::image
