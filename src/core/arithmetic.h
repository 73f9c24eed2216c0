#pragma once

#include <cstdint>

#include "headrace/fields.h"

namespace headrace::inline core {

inline constexpr int64_t kKiB = 1024;
inline constexpr int64_t kMiB = 1024 * kKiB;
inline constexpr int64_t kGiB = 1024 * kMiB;

constexpr int64_t divide_up(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

constexpr int64_t round_up(int64_t value, int64_t multiple) {
  return divide_up(value, multiple) * multiple;
}

/// The half-open range of integers [begin, end).
struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  [[nodiscard]] constexpr int64_t size() const { return end - begin; }
  bool operator==(const Range&) const = default;
};
HEADRACE_FIELDS(Range, begin, end)

/// Cuts [0, total) into `parts` ranges, and returns the one at `index`. Their lengths differ by at
/// most one, and the longer ones come first.
constexpr Range even_part(int64_t total, int64_t parts, int64_t index) {
  const int64_t base = total / parts;
  const int64_t longer = total % parts;
  const int64_t begin = (index * base) + (index < longer ? index : longer);
  return {begin, begin + base + (index < longer ? 1 : 0)};
}

}  // namespace headrace::inline core
