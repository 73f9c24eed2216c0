#pragma once

#include <mutex>
#include <vector>

#include "core/arithmetic.h"
#include "core/random.h"
#include "storage/file_system.h"

namespace headrace::storage {

/// A file whose bytes follow from their offsets, and that records which ranges are read.
class MemoryFile : public File {
 public:
  static std::byte byte_at(int64_t offset) { return static_cast<std::byte>(mix(offset)); }

  void read(int64_t offset, std::span<std::byte> out) const override {
    for (int64_t i = 0; i < std::ssize(out); ++i) out[i] = byte_at(offset + i);
    const std::scoped_lock lock(mutex_);
    reads_.push_back({offset, offset + std::ssize(out)});
  }

  [[nodiscard]] std::vector<Range> reads() const {
    const std::scoped_lock lock(mutex_);
    return reads_;
  }

  [[nodiscard]] int64_t bytes_read() const {
    int64_t bytes = 0;
    for (const Range& range : reads()) bytes += range.size();
    return bytes;
  }

 private:
  mutable std::mutex mutex_;
  mutable std::vector<Range> reads_;
};

}  // namespace headrace::storage
