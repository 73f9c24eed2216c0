#pragma once

#include <cstddef>
#include <cstdint>

#include "headrace/image.h"
#include "headrace/schema.h"

namespace headrace::image {

/// The dtype and memory layout of a finished image.
struct Format {
  /// uint8 holds grey levels. float32, float16 and bfloat16 hold normalised values.
  DType dtype = DType::kUInt8;
  bool channels_last = false;
};

/// Writes `channels` planes of `area` grey levels in a format that the resampling kernel cannot
/// write itself: channels last, or 16-bit floats.
void write_in_format(const uint8_t* planes, int channels, int64_t area, Format format,
                     const Normalization& normalization, std::byte* out);

}  // namespace headrace::image
