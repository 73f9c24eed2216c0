#pragma once

#include <cstdint>
#include <memory>

#include "headrace/buffer.h"

namespace headrace::inline core {

/// Recycles buffers, because the page faults of fresh memory cost more than filling it. This is a
/// thread-safe handle that is cheap to copy. Buffers may outlive it.
class BufferPool {
 public:
  /// Idle buffers are kept as long as all buffers, idle or in use, total at most `limit_bytes`.
  explicit BufferPool(int64_t limit_bytes);

  /// The buffer is uninitialised and aligned to 64 bytes. It is never null, even if it is empty.
  [[nodiscard]] Buffer allocate(int64_t bytes) const;

  /// The highest total of all buffers so far, idle or in use.
  [[nodiscard]] int64_t peak_bytes() const;
  [[nodiscard]] int64_t used_bytes() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// Allocates a buffer that is freed after use, and not recycled.
Buffer allocate_buffer(int64_t bytes);

}  // namespace headrace::inline core
