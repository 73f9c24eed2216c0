#pragma once

#include <cstddef>

#include "headrace/image.h"
#include "image/kernel/scratch.h"
#include "image/kernel/taps.h"
#include "image/view.h"

// The SIMD code. Every instruction set gives the same bits.
namespace headrace::image {

/// The memory for a result of shape [channels, height, width]. It is float32 if there is a
/// `normalization`, and uint8 if not.
struct Destination {
  std::byte* data = nullptr;
  const Normalization* normalization = nullptr;
};

/// Resizes by blending rows and then columns, rounds to grey levels, and writes the result.
/// `source` holds only the inputs that the taps read.
void resample(const View& source, const Taps& rows, const Taps& columns, Destination destination,
              Scratch& scratch);

/// Writes `source` as it is. Its `pixel_stride` must be 1.
void write_planes(const View& source, Destination destination);

}  // namespace headrace::image
