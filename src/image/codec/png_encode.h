#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "headrace/image.h"

namespace headrace::image {

/// Encodes contiguous, interleaved RGB as a PNG file.
std::vector<std::byte> encode_png(const uint8_t* rgb, Size size);

}  // namespace headrace::image
