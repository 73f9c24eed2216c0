#pragma once

#include <cstddef>
#include <cstdint>

#include "headrace/image.h"
#include "headrace/schema.h"
#include "image/kernel/planes.h"

namespace headrace::image {

/// The dtype and memory layout of a finished image.
struct Format {
  /// Normalised values are float32, float16 or bfloat16.
  DType dtype = DType::kUInt8;
  bool channels_last = false;
};

/// The memory for a finished image, aligned for its dtype.
struct Output {
  std::byte* data = nullptr;
  Format format;
  const Normalization* normalization = nullptr;  ///< Without it, samples keep their values.

  /// Whether the resampling kernel can write it by itself.
  [[nodiscard]] bool is_direct(int sample_bytes) const {
    if (format.channels_last) return false;
    return normalization != nullptr ? sample_bytes == 1 && format.dtype == DType::kFloat32
                                    : size_of(format.dtype) == sample_bytes;
  }
};

/// Samples of more than 16 bits can only be written as they are.
void write_in_format(const Planes& planes, const Output& out);

}  // namespace headrace::image
