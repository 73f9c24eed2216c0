#include "core/memory/buffer_pool.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <map>
#include <mutex>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "core/memory/pages.h"
#include "core/memory/spare_pages.h"
#include "core/thread/fork_guard.h"
#include "headrace/byte_size.h"

namespace headrace::inline core {
namespace {

/// Buffers of this size or more come from `mmap`, so that freeing one returns it to the system,
/// unless `SparePages` keeps it.
constexpr int64_t kMappedBytes = 64 * kKiB;

/// Rounds up to a size class. There are sixteen between two powers of two.
int64_t capacity_for(int64_t bytes) {
  const auto step = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes)) / 16);
  return round_up(std::max<int64_t>(bytes, 1), std::max<int64_t>(step, 64));
}

std::byte* acquire(int64_t capacity) {
  if (std::byte* const spare = capacity < kMappedBytes ? nullptr : SparePages::take(capacity))
    return spare;
  void* const memory =
      capacity < kMappedBytes ? std::aligned_alloc(64, capacity) : map_pages(capacity);
  if (memory == nullptr) {
    fail<BudgetError>("the system refused {} of memory; lower `memory` or the batch size",
                      format_bytes(capacity));
  }
  return static_cast<std::byte*>(memory);
}

void release(std::byte* memory, int64_t capacity) {
  if (capacity < kMappedBytes) {
    std::free(memory);
  } else if (!SparePages::keep(memory, capacity)) {
    unmap_pages(memory, capacity);
  }
}

}  // namespace

struct BufferPool::State {
  State() = default;
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    if (guard.forked()) return;
    for (const auto& [capacity, buffer] : idle) release(buffer.memory, capacity);
  }

  /// If an idle buffer is only slightly larger, this returns it and raises `capacity` to its size.
  std::byte* take(int64_t& capacity) {
    const std::scoped_lock lock(mutex);
    if (const auto fit = idle.lower_bound(capacity);
        fit != idle.end() && fit->first <= capacity + (capacity / 8)) {
      // Among equal sizes the last was used most recently, so it is the likeliest to be in a CPU's
      // cache.
      capacity = fit->first;
      const auto found = std::prev(idle.upper_bound(capacity));
      std::byte* memory = found->second.memory;
      idle.erase(found);
      idle_bytes -= capacity;
      used_bytes += capacity;
      return memory;
    }
    trim(limit_bytes - capacity);
    std::byte* memory = acquire(capacity);
    used_bytes += capacity;
    peak_bytes = std::max(peak_bytes, used_bytes + idle_bytes);
    return memory;
  }

  void give_back(std::byte* memory, int64_t capacity) {
    if (guard.forked()) {
      release(memory, capacity);
      return;
    }
    const std::scoped_lock lock(mutex);
    used_bytes -= capacity;
    idle_bytes += capacity;
    idle.emplace(capacity, Idle{memory, returns++});
    trim(limit_bytes);
  }

  /// The buffers that have been idle longest go first. Otherwise, sizes that were wanted only once
  /// would fill the pool, and those in steady use would be mapped afresh each time.
  void trim(int64_t total_bytes) {
    while (!idle.empty() && used_bytes + idle_bytes > total_bytes) {
      auto oldest = idle.begin();
      for (auto it = oldest; it != idle.end(); it = idle.upper_bound(it->first)) {
        if (it->second.since < oldest->second.since) oldest = it;
      }
      release(oldest->second.memory, oldest->first);
      idle_bytes -= oldest->first;
      idle.erase(oldest);
    }
  }

  struct Idle {
    std::byte* memory;
    int64_t since;  ///< The value of `returns` when it came back.
  };

  ForkGuard guard;
  std::mutex mutex;
  std::multimap<int64_t, Idle> idle;  ///< By capacity, and then oldest first.
  int64_t returns = 0;
  int64_t limit_bytes = 0;
  int64_t idle_bytes = 0;
  int64_t used_bytes = 0;
  int64_t peak_bytes = 0;
};

BufferPool::BufferPool(int64_t limit_bytes) : state_(std::make_shared<State>()) {
  state_->limit_bytes = limit_bytes;
}

Buffer BufferPool::allocate(int64_t bytes) const {
  int64_t capacity = capacity_for(bytes);
  std::byte* const taken = state_->take(capacity);
  const auto give_back = [state = state_, capacity](std::byte* memory) {
    state->give_back(memory, capacity);
  };
  return {std::shared_ptr<std::byte>(taken, give_back), bytes};
}

int64_t BufferPool::peak_bytes() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->peak_bytes;
}

int64_t BufferPool::used_bytes() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->used_bytes;
}

Buffer allocate_buffer(int64_t bytes) {
  const int64_t capacity = round_up(std::max<int64_t>(bytes, 1), 64);
  const auto free_memory = [capacity](std::byte* memory) { release(memory, capacity); };
  return {std::shared_ptr<std::byte>(acquire(capacity), free_memory), bytes};
}

}  // namespace headrace::inline core
