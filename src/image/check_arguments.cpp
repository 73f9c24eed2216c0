#include "image/check_arguments.h"

#include <cmath>

#include "core/fail.h"
#include "image/geometry.h"
#include "image/view.h"

namespace headrace::image {

void check_length(std::string_view what, int length, int min) {
  if (length < min || length > kMaxSide) {
    fail<ArgumentError>("{} must be from {} to {}, got {}", what, min, kMaxSide, length);
  }
}

void check_size(std::string_view step, Size size) {
  check_length(fmt::format("{}: the height in size", step), size.height);
  check_length(fmt::format("{}: the width in size", step), size.width);
  if (area(size) > kMaxPixels) {
    fail<ArgumentError>("{}: size ({}, {}) is over the limit of {} pixels", step, size.height,
                        size.width, kMaxPixels);
  }
}

void check_probability(std::string_view step, double p) {
  if (std::isnan(p) || p < 0 || p > 1) {
    fail<ArgumentError>("{}: p must be from 0 to 1, got {}", step, p);
  }
}

void check_range(std::string_view what, Range range, double min, double max) {
  const auto [low, high] = range;
  if (!std::isfinite(low) || !std::isfinite(high) || low > high)
    fail<ArgumentError>("{} must be (low, high) with finite low <= high, got ({}, {})", what, low,
                        high);
  if (low < min || high > max)
    fail<ArgumentError>("{} must lie from {} to {}, got ({}, {})", what, min, max, low, high);
}

void check_positive_range(std::string_view what, Range range) {
  check_range(what, range);
  if (range[0] <= 0)
    fail<ArgumentError>("{} must lie above 0, got ({}, {})", what, range[0], range[1]);
}

}  // namespace headrace::image
