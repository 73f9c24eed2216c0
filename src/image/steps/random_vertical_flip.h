#pragma once

#include <optional>

#include "image/check_arguments.h"
#include "image/step_op.h"

namespace headrace::image {

template <>
class StepOp<RandomVerticalFlip> {
 public:
  static constexpr StepTraits kTraits{.random = true, .moves = true};

  StepOp(const RandomVerticalFlip& step, StepContext& /*context*/) : p_(step.p) {
    check_probability("RandomVerticalFlip", step.p);
  }

  [[nodiscard]] static std::optional<Size> size_after(std::optional<Size> input) { return input; }

  void add_to(Plan& plan, Random& random) const {
    if (random.uniform() < p_) plan.add(Flip{.vertical = true});
  }

 private:
  double p_;
};

}  // namespace headrace::image
