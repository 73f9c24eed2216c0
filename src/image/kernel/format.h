#pragma once

#include <cstddef>
#include <cstdint>

#include "headrace/image.h"
#include "headrace/schema.h"

namespace headrace::image {

/// How a finished image is written.
struct Format {
  DType dtype = DType::kUInt8;  ///< Grey levels; or normalised float32, float16 or bfloat16.
  bool channels_last = false;
};

/// Writes `channels` planes of `area` grey levels in a format that the resampling kernel does not.
void write_in_format(const uint8_t* planes, int channels, int64_t area, Format format,
                     const Normalization& normalization, std::byte* out);

}  // namespace headrace::image
