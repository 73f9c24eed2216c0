#pragma once

#include <cstdint>

namespace headrace::inline core {

/// Divides many numbers by one divisor, several times as fast as a 64-bit division does.
class Divider {
 public:
  explicit constexpr Divider(int64_t divisor)
      : divisor_(divisor), reciprocal_(~uint64_t{0} / static_cast<uint64_t>(divisor)) {}

  /// `value` must not be negative.
  [[nodiscard]] constexpr int64_t quotient(int64_t value) const {
    // The reciprocal is rounded down, which leaves the estimate at most one short.
    const auto estimate =
        static_cast<int64_t>((static_cast<__uint128_t>(value) * reciprocal_) >> 64);
    return estimate + (value - (estimate * divisor_) >= divisor_ ? 1 : 0);
  }

 private:
  int64_t divisor_;
  uint64_t reciprocal_;
};

}  // namespace headrace::inline core
