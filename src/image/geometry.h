#pragma once

#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "core/random.h"
#include "headrace/image.h"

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

inline double draw(Range range, Random& random) {
  return random.uniform(range[0], range[1]);
}

/// Rounds the sides of a result down, but not below one pixel. Throws DataError if one is too long.
inline Size whole_size(double height, double width) {
  if (!(height <= kMaxSide && width <= kMaxSide))
    fail<DataError>("the steps make a side of this image longer than {} pixels", kMaxSide);
  return {static_cast<int>(std::max(height, 1.0)), static_cast<int>(std::max(width, 1.0))};
}

}  // namespace headrace::image
