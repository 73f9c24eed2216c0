#pragma once

#include "core/stopwatch.h"

namespace headrace::storage {

/// The pauses between the attempts at one request: random, and longer each time.
class Backoff {
 public:
  /// Sleeps, cancellably. False, at once, if `limit_seconds` have passed since the first attempt.
  bool pause(double limit_seconds);

  [[nodiscard]] double seconds() const { return watch_.seconds(); }

 private:
  Stopwatch watch_;
  double longest_seconds_ = 0.05;
};

}  // namespace headrace::storage
