#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "headrace/image.h"

namespace headrace::image {

/// A PNG file of interleaved RGB without gaps.
std::vector<std::byte> encode_png(const uint8_t* rgb, Size size);

}  // namespace headrace::image
