#pragma once

#include <optional>

#include "image/check_arguments.h"
#include "image/step_op.h"

namespace headrace::image {

template <>
class StepOp<RandomApply> {
 public:
  static constexpr StepTraits kTraits{.random = true};

  StepOp(const RandomApply& step, StepContext& context)
      : steps_(StepList::optional(step.steps, context)), p_(step.p) {
    check_probability("RandomApply", step.p);
  }

  [[nodiscard]] std::optional<Size> size_after(std::optional<Size> input) const {
    const std::optional<Size> applied = steps_.size_after(input);
    if (p_ == 0) return input;
    return p_ == 1 || applied == input ? applied : std::nullopt;
  }

  void add_to(Plan& plan, Random& random) const {
    if (random.uniform() < p_) steps_.add_to(plan, random);
  }

 private:
  StepList steps_;
  double p_;
};

}  // namespace headrace::image
