#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "core/fail.h"
#include "image/check_arguments.h"
#include "image/geometry.h"
#include "image/step_op.h"

namespace headrace::image {

template <>
class StepOp<RandomResizedCrop> {
 public:
  static constexpr StepTraits kTraits{.random = true, .moves = true};

  StepOp(const RandomResizedCrop& step, StepContext& /*context*/) : step_(step) {
    check_size("RandomResizedCrop", step.size);
    const auto is_range = [](std::array<double, 2> range) {
      return range[0] >= 0 && range[0] <= range[1] && range[1] > 0 && std::isfinite(range[1]);
    };
    if (!is_range(step.scale)) {
      fail<ArgumentError>(
          "RandomResizedCrop: scale must be (low, high) with 0 <= low <= high and 0 < high, "
          "got ({}, {})",
          step.scale[0], step.scale[1]);
    }
    if (!is_range(step.ratio) || step.ratio[0] == 0) {
      fail<ArgumentError>(
          "RandomResizedCrop: ratio must be (low, high) with 0 < low <= high, got ({}, {})",
          step.ratio[0], step.ratio[1]);
    }
  }

  [[nodiscard]] std::optional<Size> size_after(std::optional<Size> /*input*/) const {
    return step_.size;
  }

  void add_to(Plan& plan, Random& random) const {
    plan.add(Crop{draw_crop(plan.size(), random)});
    plan.add(Scale{step_.size, step_.interpolation});
  }

  Rect draw_crop(Size input, Random& random) const {
    constexpr int kAttempts = 10;
    const double log_low = std::log(step_.ratio[0]);
    const double log_high = std::log(step_.ratio[1]);
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      const double pixels =
          static_cast<double>(area(input)) * random.uniform(step_.scale[0], step_.scale[1]);
      const double ratio = std::exp(random.uniform(log_low, log_high));
      const double width = round_even(std::sqrt(pixels * ratio));
      const double height = round_even(std::sqrt(pixels / ratio));
      if (width > 0 && width <= input.width && height > 0 && height <= input.height) {
        const Size size{static_cast<int>(height), static_cast<int>(width)};
        const int top = draw_offset(input.height - size.height, random);
        const int left = draw_offset(input.width - size.width, random);
        return {top, left, size};
      }
    }
    return fallback_crop(input);
  }

 private:
  /// The largest central crop whose aspect ratio is in range.
  [[nodiscard]] Rect fallback_crop(Size input) const {
    const auto side = [](double length) {
      return std::max(static_cast<int>(round_even(length)), 1);
    };
    const double ratio = static_cast<double>(input.width) / input.height;
    Size size = input;
    if (ratio < step_.ratio[0]) size.height = side(input.width / step_.ratio[0]);
    if (ratio > step_.ratio[1]) size.width = side(input.height * step_.ratio[1]);
    return {(input.height - size.height) / 2, (input.width - size.width) / 2, size};
  }

  RandomResizedCrop step_;
};

}  // namespace headrace::image
