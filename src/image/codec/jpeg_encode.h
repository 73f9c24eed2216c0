#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "headrace/image.h"

namespace headrace::image {

/// A baseline JPEG file of interleaved RGB without gaps, with 4:2:0 or full chroma.
std::vector<std::byte> encode_jpeg(const uint8_t* rgb, Size size, int quality, bool subsample);

}  // namespace headrace::image
