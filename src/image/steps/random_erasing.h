#pragma once

#include <cmath>
#include <optional>

#include "core/fail.h"
#include "image/check_arguments.h"
#include "image/geometry.h"
#include "image/step_op.h"

namespace headrace::image {

template <>
class StepOp<RandomErasing> {
 public:
  static constexpr StepTraits kTraits{.random = true};

  StepOp(const RandomErasing& step, StepContext& context) : step_(step) {
    check_probability("RandomErasing", step.p);
    check_range("RandomErasing: scale", step.scale, 0, 1);
    check_positive_range("RandomErasing: ratio", step.ratio);
    const ValueScale& values = context.values;
    bool are_levels = step.value.has_value();
    for (size_t c = 0; c < 3; ++c) {
      const double value = step.value.value_or(Fill{})[c];
      const double level = values.level_of(value, c);
      const bool in_range = level >= 0 && level <= values.white();
      if (!std::isfinite(value))
        fail<ArgumentError>("RandomErasing: value must be finite, got {}", value);
      if (!in_range && !values.normalizes()) {
        fail<ArgumentError>("RandomErasing: before Normalize, value must be from 0 to {}, got {}",
                            values.white(), value);
      }
      are_levels = are_levels && in_range && level == std::trunc(level);
      erase_.level[c] = level;
      erase_.spread[c] = values.unit(c);
    }
    context.erases_result |= values.normalizes() && !are_levels;
    erases_result_ = context.erases_result;
  }

  void add_to(Plan& plan, Random& random) const {
    if (random.uniform() >= step_.p) return;
    const std::optional<Rect> rect = draw_rect(plan.size(), random);
    if (!rect || area(rect->size) == 0) return;
    Erase erase = erase_;
    erase.rect = *rect;
    if (!step_.value) erase.noise_key = random.bits();
    erases_result_ ? plan.erase_result(erase) : plan.add(erase);
  }

 private:
  std::optional<Rect> draw_rect(Size input, Random& random) const {
    constexpr int kAttempts = 10;
    const Range log_ratio = {std::log(step_.ratio[0]), std::log(step_.ratio[1])};
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      const double pixels = static_cast<double>(area(input)) * draw(step_.scale, random);
      const double ratio = std::exp(draw(log_ratio, random));
      const double height = round_even(std::sqrt(pixels * ratio));
      const double width = round_even(std::sqrt(pixels / ratio));
      if (height < input.height && width < input.width) {
        const Size size{static_cast<int>(height), static_cast<int>(width)};
        return Rect{draw_offset(input.height - size.height, random),
                    draw_offset(input.width - size.width, random), size};
      }
    }
    return std::nullopt;
  }

  RandomErasing step_;
  Erase erase_;
  bool erases_result_ = false;
};

}  // namespace headrace::image
