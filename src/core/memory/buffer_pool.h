#pragma once

#include <cstdint>
#include <memory>

#include "headrace/buffer.h"

namespace headrace::inline core {

/// Recycles buffers, because touching fresh memory costs more than filling it. A cheap,
/// thread-safe handle; buffers may outlive it.
class BufferPool {
 public:
  /// Idle buffers are kept while they and those in use come to at most `limit_bytes`.
  explicit BufferPool(int64_t limit_bytes);

  /// Uninitialised, and aligned to 64 bytes. Never null, even for no bytes.
  [[nodiscard]] Buffer allocate(int64_t bytes) const;

  /// The most that buffers, in use or idle, have come to.
  [[nodiscard]] int64_t peak_bytes() const;
  [[nodiscard]] int64_t used_bytes() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// A buffer that is freed rather than recycled.
Buffer allocate_buffer(int64_t bytes);

}  // namespace headrace::inline core
