#pragma once

#include "image/check_arguments.h"
#include "image/step_op.h"

namespace headrace::image {

template <>
class StepOp<RandomGrayscale> {
 public:
  static constexpr StepTraits kTraits{.random = true, .recolors = true};

  StepOp(const RandomGrayscale& step, StepContext& /*context*/) : p_(step.p) {
    check_probability("RandomGrayscale", step.p);
  }

  void add_to(Plan& plan, Random& random) const {
    if (random.uniform() < p_) plan.add(Adjust{Adjust::Kind::kGrayscale});
  }

 private:
  double p_;
};

}  // namespace headrace::image
