#pragma once

#include <cstddef>

namespace headrace::image {

/// Prefetches into the second-level cache, since the first is full of the rows being resampled.
inline void prefetch(const void* address) {
  __builtin_prefetch(address, 0, 2);
}

/// Prefetches a destination into the cache a little at a time. A batch's memory is rarely cached,
/// and fetching it takes as long as computing its pixels, so the kernel overlaps the two.
class WriteAhead {
 public:
  WriteAhead(const std::byte* data, int planes, ptrdiff_t plane_bytes)
      : data_(data), planes_(planes), plane_bytes_(plane_bytes) {}

  /// Prefetches the next cache line of each plane.
  void step() {
    if (offset_ >= plane_bytes_) return;
    prefetch(data_ + offset_);
    if (planes_ == 3) {
      prefetch(data_ + offset_ + plane_bytes_);
      prefetch(data_ + offset_ + (2 * plane_bytes_));
    }
    offset_ += kLineBytes;
  }

 private:
  static constexpr ptrdiff_t kLineBytes = 64;

  const std::byte* data_;
  int planes_;
  ptrdiff_t plane_bytes_;
  ptrdiff_t offset_ = 0;
};

}  // namespace headrace::image
