#pragma once

#include <chrono>

namespace headrace::inline core {

inline double unix_seconds() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

class Stopwatch {
 public:
  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

  /// Returns the seconds so far, and restarts the stopwatch.
  double lap() {
    const auto previous = start_;
    start_ = std::chrono::steady_clock::now();
    return std::chrono::duration<double>(start_ - previous).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace headrace::inline core
