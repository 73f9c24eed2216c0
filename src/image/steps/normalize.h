#pragma once

#include <cmath>
#include <optional>
#include <string_view>
#include <vector>

#include "core/fail.h"
#include "image/step_op.h"

namespace headrace::image {

template <>
class StepOp<Normalize> {
 public:
  static constexpr bool kRandom = false;

  StepOp(const Normalize& step, ValueScale& values) {
    check_per_channel("mean", step.mean);
    check_per_channel("std", step.std);
    for (const double value : step.std) {
      if (value == 0) fail<ArgumentError>("Normalize: std must not be zero");
    }
    values.add(step);
  }

  [[nodiscard]] static std::optional<Size> fixed_size() { return std::nullopt; }

  /// A plan holds only geometry. The pipeline applies the `ValueScale` as it writes the result.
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
