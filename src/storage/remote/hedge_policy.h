#pragma once

#include <algorithm>
#include <limits>

namespace headrace::storage {

/// Decides when a request that makes no progress is sent again beside the first, which is called
/// hedging. It reads no clock, and is not thread-safe.
class HedgePolicy {
 public:
  static constexpr int kMaxAttempts = 4;  ///< At once, since a hedge can be late too.

  /// Learns how long a request waited for the start of its answer.
  void observe(double seconds) {
    // These steps cancel out where one wait in ten is longer than the estimate.
    usual_seconds_ *= seconds > usual_seconds_ ? 1.094 : 0.99;
    if (observed_ < kWarmUp) {
      usual_seconds_ = observed_ == 0 ? seconds : (usual_seconds_ + seconds) / 2;
      ++observed_;
    }
    budget_ = std::min(budget_ + kShare, kMaxBurst);
  }

  /// How long a request may go without progress. It is infinite while no hedge may be sent.
  [[nodiscard]] double delay_seconds() const {
    if (budget_ < 1) return std::numeric_limits<double>::infinity();
    return std::max(2 * usual_seconds_, kMinDelaySeconds);
  }

  /// Returns whether a hedge may be sent, and counts it if so.
  bool take() {
    if (budget_ < 1) return false;
    --budget_;
    return true;
  }

 private:
  static constexpr int kWarmUp = 16;
  static constexpr double kMinDelaySeconds = 0.05;

  // A store that is slow for all requests must not get them all twice.
  static constexpr double kShare = 0.05;
  static constexpr double kMaxBurst = 32;

  double usual_seconds_ = 0;
  int observed_ = 0;
  double budget_ = 0;
};

}  // namespace headrace::storage
