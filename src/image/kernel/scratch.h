#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>

namespace headrace::image {

/// Memory that one thread uses again for each image, because fresh pages are slow to touch.
class Scratch {
 public:
  static constexpr size_t kAlignment = 64;

  /// Returns at least `bytes` of uninitialised memory, and invalidates what the last call returned.
  uint8_t* take(size_t bytes) {
    // A rare huge image should not hold its memory for the rest of the run.
    const bool oversized = capacity_ > kKeptBytes && bytes < capacity_ / 4;
    if (bytes > capacity_ || oversized) {
      data_.reset();
      capacity_ = 0;
      data_.reset(static_cast<uint8_t*>(::operator new(bytes, std::align_val_t{kAlignment})));
      capacity_ = bytes;
    }
    return data_.get();
  }

 private:
  static constexpr size_t kKeptBytes = size_t{32} << 20;

  struct Free {
    void operator()(uint8_t* data) const { ::operator delete(data, std::align_val_t{kAlignment}); }
  };

  std::unique_ptr<uint8_t, Free> data_;
  size_t capacity_ = 0;
};

}  // namespace headrace::image
