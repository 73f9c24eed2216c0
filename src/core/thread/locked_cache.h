#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "core/thread/fork_guard.h"

namespace headrace::inline core {

/// A value behind a lock, which can be made again if it is lost. A forked child starts with a new
/// one and never touches its parent's, which another thread may have been changing.
template <typename T>
class LockedCache {
 public:
  LockedCache() = default;
  LockedCache(const LockedCache&) = delete;
  LockedCache& operator=(const LockedCache&) = delete;
  ~LockedCache() {
    if (const State* const state = state_; !state->guard.forked()) delete state;
  }

  /// Returns `use(value)`, which runs under the lock.
  template <typename Use>
  auto with(const Use& use) const {
    State* state = state_;
    if (state->guard.forked()) {
      auto fresh = std::make_unique<State>();
      if (state_.compare_exchange_strong(state, fresh.get())) state = fresh.release();
    }
    const std::scoped_lock lock(state->mutex);
    return use(state->value);
  }

 private:
  struct State {
    ForkGuard guard;
    std::mutex mutex;
    T value;
  };

  mutable std::atomic<State*> state_ = new State();
};

}  // namespace headrace::inline core
