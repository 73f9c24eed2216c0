#pragma once

#include "core/fail.h"
#include "image/check_arguments.h"
#include "image/step_op.h"

namespace headrace::image {

template <>
class StepOp<RandomSolarize> {
 public:
  static constexpr StepTraits kTraits{.random = true, .recolors = true};

  StepOp(const RandomSolarize& step, StepContext& context)
      : level_(context.values.level_of(step.threshold, 0)), p_(step.p) {
    check_probability("RandomSolarize", step.p);
    const ValueScale& values = context.values;
    if (!(level_ <= values.white())) {
      fail<ArgumentError>(
          "RandomSolarize: threshold must be at most {}, which is white here, got {}",
          values.normalizes() ? 1 : values.white(), step.threshold);
    }
  }

  void add_to(Plan& plan, Random& random) const {
    if (random.uniform() < p_) plan.add(Adjust{Adjust::Kind::kSolarize, level_});
  }

 private:
  double level_;
  double p_;
};

}  // namespace headrace::image
