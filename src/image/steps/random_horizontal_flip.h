#pragma once

#include "image/check_arguments.h"
#include "image/step_op.h"

namespace headrace::image {

template <>
class StepOp<RandomHorizontalFlip> {
 public:
  static constexpr StepTraits kTraits{.random = true, .moves = true, .keeps_size = true};

  StepOp(const RandomHorizontalFlip& step, StepContext& /*context*/) : p_(step.p) {
    check_probability("RandomHorizontalFlip", step.p);
  }

  void add_to(Plan& plan, Random& random) const {
    if (random.uniform() < p_) plan.add(Flip{});
  }

 private:
  double p_;
};

}  // namespace headrace::image
