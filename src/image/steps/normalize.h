#pragma once

#include <cmath>
#include <string_view>
#include <vector>

#include "core/fail.h"
#include "image/step_op.h"

namespace headrace::image {

template <>
class StepOp<Normalize> {
 public:
  static constexpr StepTraits kTraits{};

  StepOp(const Normalize& step, StepContext& context) {
    check_per_channel("mean", step.mean);
    check_per_channel("std", step.std);
    for (const double value : step.std) {
      if (value == 0) fail<ArgumentError>("Normalize: std must not be zero");
    }
    if (context.optional) {
      fail<ArgumentError>(
          "Normalize or ToTensor must apply to every image; take it out of RandomApply or "
          "RandomChoice");
    }
    context.values.add(step);
  }

  /// A plan works on grey levels. The pipeline applies the `ValueScale` as it writes the result.
  static void add_to(Plan& /*plan*/) {}

 private:
  static void check_per_channel(std::string_view name, const std::vector<double>& values) {
    if (values.size() != 1 && values.size() != 3) {
      fail<ArgumentError>("Normalize: {} must have 1 or 3 values, got {}", name, values.size());
    }
    for (const double value : values) {
      if (!std::isfinite(value))
        fail<ArgumentError>("Normalize: {} must be finite, got {}", name, value);
    }
  }
};

}  // namespace headrace::image
