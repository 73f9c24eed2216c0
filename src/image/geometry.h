#pragma once

#include <cmath>

#include "core/random.h"

namespace headrace::image {

/// The longest side that an argument or a resized image may have. Sums of a few still fit an int.
inline constexpr int kMaxSide = 1 << 27;

/// Rounds as Python's `round` does: halves go to the even neighbour.
inline double round_even(double value) {
  return std::nearbyint(value);
}

/// Draws a whole number from 0 to `max`, both included.
inline int draw_offset(int max, Random& random) {
  return static_cast<int>(random.below(max + 1));
}

}  // namespace headrace::image
