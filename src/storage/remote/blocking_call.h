#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "storage/remote/throttle.h"

namespace headrace::storage {

/// Runs `attempt` on a thread of its own, and again beside it whenever `hedges`, which may be null,
/// says that it is late. Returns true once one of them has ended, or throws what that threw.
/// Returns false after `limit_seconds`. It can be cancelled.
///
/// This is for a library whose calls can be neither interrupted nor timed out. An attempt may
/// outlive the caller, so it must own everything that it touches.
bool run_attempts(const std::function<void()>& attempt, Throttle::Slot* hedges,
                  double limit_seconds);

/// Returns the result of the attempt that ends first, or nothing if none ends in time.
template <typename T>
std::optional<T> run_blocking(std::function<T()> work, Throttle::Slot* hedges,
                              double limit_seconds) {
  struct First {
    std::once_flag once;
    std::optional<T> result;
  };
  const auto first = std::make_shared<First>();
  const auto attempt = [first, work = std::move(work)] {
    T result = work();
    std::call_once(first->once, [&] { first->result = std::move(result); });
  };
  return run_attempts(attempt, hedges, limit_seconds) ? std::move(first->result) : std::nullopt;
}

}  // namespace headrace::storage
