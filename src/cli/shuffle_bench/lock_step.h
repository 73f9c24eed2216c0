#pragma once

#include <condition_variable>
#include <cstdint>
#include <exception>
#include <mutex>

namespace headrace::cli {

/// A barrier that a failure breaks. Thread-safe.
class LockStep {
 public:
  explicit LockStep(int64_t threads) : threads_(threads) {}

  /// Waits for all threads. The last to arrive runs `between` before any goes on.
  template <typename Between>
  void arrive_and_wait(const Between& between) {
    std::unique_lock lock(mutex_);
    const int64_t round = arrivals_++ / threads_;
    if (arrivals_ % threads_ == 0) {
      between();
      changed_.notify_all();
    }
    changed_.wait(lock, [&] { return arrivals_ / threads_ > round || failure_; });
    if (failure_) std::rethrow_exception(failure_);
  }

  /// From now on `arrive_and_wait` and `check` throw the first failure.
  void fail(const std::exception_ptr& failure) {
    const std::scoped_lock lock(mutex_);
    if (!failure_) failure_ = failure;
    changed_.notify_all();
  }

  void check() {
    const std::scoped_lock lock(mutex_);
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  const int64_t threads_;
  std::mutex mutex_;
  std::condition_variable changed_;
  int64_t arrivals_ = 0;
  std::exception_ptr failure_;
};

}  // namespace headrace::cli
