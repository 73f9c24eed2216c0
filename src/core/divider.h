#pragma once

#include <algorithm>
#include <cstdint>

namespace headrace::inline core {

/// Divides many numbers by one divisor, several times as fast as a 64-bit division does.
class Divider {
 public:
  explicit constexpr Divider(int64_t divisor)
      : divisor_(divisor), reciprocal_(~uint64_t{0} / static_cast<uint64_t>(divisor)) {}

  /// `value` must not be negative.
  [[nodiscard]] constexpr int64_t quotient(int64_t value) const {
    const auto estimate = static_cast<int64_t>(estimate_quotient(value));
    return estimate + (value - (estimate * divisor_) >= divisor_ ? 1 : 0);
  }

  [[nodiscard]] constexpr int64_t remainder(uint64_t value) const {
    const auto divisor = static_cast<uint64_t>(divisor_);
    const uint64_t rest = value - (estimate_quotient(value) * divisor);
    return static_cast<int64_t>(std::min(rest, rest - divisor));  // The second may wrap around.
  }

 private:
  /// The reciprocal is rounded down, which leaves the estimate at most one short.
  [[nodiscard]] constexpr uint64_t estimate_quotient(uint64_t value) const {
    return static_cast<uint64_t>((static_cast<__uint128_t>(value) * reciprocal_) >> 64);
  }

  int64_t divisor_;
  uint64_t reciprocal_;
};

}  // namespace headrace::inline core
