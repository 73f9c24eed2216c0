#pragma once

#include <algorithm>
#include <optional>

#include "core/fail.h"
#include "image/check_arguments.h"
#include "image/geometry.h"
#include "image/step_op.h"

namespace headrace::image {

template <>
class StepOp<RandomShortestSize> {
 public:
  static constexpr StepTraits kTraits{.random = true, .moves = true};

  StepOp(const RandomShortestSize& step, StepContext& context) : step_(step) {
    context.random_size = true;
    if (step.min_size.empty()) fail<ArgumentError>("RandomShortestSize: min_size is empty");
    for (const int side : step.min_size) check_length("RandomShortestSize: min_size", side);
    if (step.max_size) check_length("RandomShortestSize: max_size", *step.max_size);
  }

  [[nodiscard]] static std::optional<Size> size_after(std::optional<Size> /*input*/) {
    return std::nullopt;
  }

  void add_to(Plan& plan, Random& random) const {
    const Size input = plan.size();
    const double shorter = step_.min_size[random.below(step_.min_size.size())];
    double factor = shorter / std::min(input.height, input.width);
    if (step_.max_size)
      factor = std::min(factor, 1.0 * *step_.max_size / std::max(input.height, input.width));
    plan.add(Scale{whole_size(input.height * factor, input.width * factor), step_.interpolation});
  }

 private:
  RandomShortestSize step_;
};

}  // namespace headrace::image
