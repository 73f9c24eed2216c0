#pragma once

#include "core/stopwatch.h"

namespace headrace::storage {

/// Exponential backoff with jitter, for the pauses between the attempts at one request.
class Backoff {
 public:
  /// Sleeps for at least `min_seconds`, and can be cancelled. Returns false at once if
  /// `limit_seconds` have passed since the first attempt.
  bool pause(double limit_seconds, double min_seconds = 0);

  [[nodiscard]] double seconds() const { return watch_.seconds(); }

 private:
  Stopwatch watch_;
  double max_pause_seconds_ = 0.05;
};

}  // namespace headrace::storage
