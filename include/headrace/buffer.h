#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>

namespace headrace {

/// A shared handle on memory, which stays valid while any copy or slice is held.
class Buffer {
 public:
  Buffer() = default;
  Buffer(std::shared_ptr<std::byte> data, int64_t size) : data_(std::move(data)), size_(size) {}

  [[nodiscard]] std::byte* data() const { return data_.get(); }
  [[nodiscard]] int64_t size() const { return size_; }

  template <typename T>
  [[nodiscard]] std::span<T> as() const {
    return {reinterpret_cast<T*>(data()), static_cast<size_t>(size_) / sizeof(T)};
  }

  [[nodiscard]] Buffer slice(int64_t offset, int64_t size) const {
    return {std::shared_ptr<std::byte>(data_, data() + offset), size};
  }

 private:
  std::shared_ptr<std::byte> data_;
  int64_t size_ = 0;
};

}  // namespace headrace
