#pragma once

#include <cstddef>
#include <cstdint>

#include "headrace/image.h"

namespace headrace::image {

/// The maximum number of pixels in one image, decoded or resized. Pillow refuses files at the same
/// count.
inline constexpr int64_t kMaxPixels = 178'956'970;

constexpr int64_t area(Size size) {
  return int64_t{size.height} * size.width;
}

struct Rect {
  int top = 0;
  int left = 0;
  Size size;

  [[nodiscard]] int bottom() const { return top + size.height; }
  [[nodiscard]] int right() const { return left + size.width; }
  [[nodiscard]] bool within(Size bounds) const {
    return top >= 0 && left >= 0 && bottom() <= bounds.height && right() <= bounds.width;
  }
  bool operator==(const Rect&) const = default;
};

/// Pixels that someone else owns, at any address. Only the bytes of the pixels themselves may be
/// read. Strides are in bytes.
struct View {
  const uint8_t* data = nullptr;
  Size size;
  int channels = 3;
  ptrdiff_t row_stride = 0;
  ptrdiff_t pixel_stride = 0;
  ptrdiff_t channel_stride = 0;
  int sample_bytes = 1;

  static View interleaved(const uint8_t* data, Size size, ptrdiff_t row_stride) {
    return {data, size, 3, row_stride, 3, 1};
  }

  static View planar(const uint8_t* data, Size size, int channels, int sample_bytes = 1) {
    const ptrdiff_t bytes = sample_bytes;
    return {data, size, channels, size.width * bytes, bytes, area(size) * bytes, sample_bytes};
  }

  [[nodiscard]] const uint8_t* row(int channel, int y) const {
    return data + (channel * channel_stride) + (y * row_stride);
  }

  [[nodiscard]] View crop(Rect rect) const {
    View part = *this;
    part.data = row(0, rect.top) + (rect.left * pixel_stride);
    part.size = rect.size;
    return part;
  }
};

}  // namespace headrace::image
