#pragma once

#include <optional>

#include "image/check_arguments.h"
#include "image/step_op.h"

namespace headrace::image {

template <>
class StepOp<RandomHorizontalFlip> {
 public:
  static constexpr bool kRandom = true;

  StepOp(const RandomHorizontalFlip& step, ValueScale& /*values*/) : p_(step.p) {
    check_probability("RandomHorizontalFlip", step.p);
  }

  [[nodiscard]] static std::optional<Size> fixed_size() { return std::nullopt; }

  void add_to(Plan& plan, Random& random) const {
    if (random.uniform() < p_) plan.flip();
  }

 private:
  double p_;
};

}  // namespace headrace::image
