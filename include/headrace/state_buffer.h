#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "headrace/fields.h"

namespace headrace {

/// Describes one of the named buffers that make up the attached state, such as a tensor's memory.
struct BufferInfo {
  std::string name;
  int64_t size = 0;
  uint64_t digest = 0;  ///< Buffers of equal size and digest are taken to hold the same bytes.
  bool frozen = false;  ///< Whether checkpoints leave it out, as the function builds it again.

  bool operator==(const BufferInfo&) const = default;
};
HEADRACE_FIELDS(BufferInfo, name, size, digest, frozen)

/// A buffer that is read from where its owner keeps it, which may be a device.
struct StateBuffer {
  BufferInfo info;
  std::function<void(int64_t offset, std::span<std::byte> out)> read;
};

/// A buffer's copy in host memory. It does not change while anyone else holds `data`.
struct SavedBuffer {
  BufferInfo info;
  std::shared_ptr<std::byte> data;

  [[nodiscard]] std::span<std::byte> bytes() const {
    return {data.get(), static_cast<size_t>(info.size)};
  }
};

}  // namespace headrace
