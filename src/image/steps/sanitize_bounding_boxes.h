#pragma once

#include "core/fail.h"
#include "image/step_op.h"

namespace headrace::image {

template <>
class StepOp<SanitizeBoundingBoxes> {
 public:
  static constexpr StepTraits kTraits{};

  StepOp(const SanitizeBoundingBoxes& step, StepContext& /*context*/) : step_(step) {
    if (!(step.min_size >= 0 && step.min_area >= 0))
      fail<ArgumentError>("SanitizeBoundingBoxes: min_size and min_area must not be negative");
  }

  void add_to(Plan& plan) const { plan.add(step_); }

 private:
  SanitizeBoundingBoxes step_;
};

}  // namespace headrace::image
