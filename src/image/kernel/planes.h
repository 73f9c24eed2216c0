#pragma once

#include <cstddef>
#include <cstdint>

#include "core/column/cells.h"
#include "image/kernel/scratch.h"
#include "image/view.h"

namespace headrace::image {

/// Contiguous samples of shape [channels, height, width] that kernels may change. Kernels work in
/// whole vectors, so they may read and write `kSlackBytes` past the end.
struct Planes {
  static constexpr size_t kSlackBytes = 128;

  uint8_t* data = nullptr;
  Size size;
  int channels = 3;
  int sample_bytes = 1;

  static Planes in(Scratch& scratch, Size size, int channels, int sample_bytes) {
    Planes planes{nullptr, size, channels, sample_bytes};
    planes.data = scratch.take(planes.bytes() + kSlackBytes);
    return planes;
  }

  template <typename T>
  [[nodiscard]] T* plane(int channel) const {
    return reinterpret_cast<T*>(data) + (channel * area(size));
  }

  [[nodiscard]] size_t bytes() const { return area(size) * channels * sample_bytes; }
  [[nodiscard]] View view() const { return View::planar(data, size, channels, sample_bytes); }
};

/// Reads a sample at any address.
template <typename T>
T sample_at(const uint8_t* address) {
  return load_unaligned<T>(reinterpret_cast<const std::byte*>(address));
}

/// Calls `work.operator()<T>()` with the unsigned type of that size.
template <typename Work>
void with_sample_type(int sample_bytes, const Work& work) {
  if (sample_bytes == 1) work.template operator()<uint8_t>();
  if (sample_bytes == 2) work.template operator()<uint16_t>();
  if (sample_bytes == 4) work.template operator()<uint32_t>();
  if (sample_bytes == 8) work.template operator()<uint64_t>();
}

}  // namespace headrace::image
