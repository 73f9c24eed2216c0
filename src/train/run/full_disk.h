#pragma once

#include <atomic>
#include <functional>

namespace headrace::train {

/// Repeats writes for as long as a disk or a quota is full. It is thread-safe.
class FullDiskRetrier {
 public:
  explicit FullDiskRetrier(double limit_seconds) : limit_seconds_(limit_seconds) {}

  /// `write` must leave nothing behind if it throws. The pauses can be cancelled. Throws
  /// NoSpaceError after the time limit, and from then on at once until some write has succeeded.
  void run(const std::function<void()>& write);

 private:
  double limit_seconds_;
  std::atomic<bool> gave_up_ = false;
};

}  // namespace headrace::train
