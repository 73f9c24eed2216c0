#pragma once

#include <algorithm>
#include <optional>

#include "image/check_arguments.h"
#include "image/geometry.h"
#include "image/step_op.h"

namespace headrace::image {

template <>
class StepOp<ScaleJitter> {
 public:
  static constexpr StepTraits kTraits{.random = true, .moves = true};

  StepOp(const ScaleJitter& step, StepContext& context) : step_(step) {
    context.random_size = true;
    for (const int side : step.target_size) check_length("ScaleJitter: target_size", side);
    check_positive_range("ScaleJitter: scale_range", step.scale_range);
  }

  [[nodiscard]] static std::optional<Size> size_after(std::optional<Size> /*input*/) {
    return std::nullopt;
  }

  void add_to(Plan& plan, Random& random) const {
    const Size input = plan.size();
    const double fit = std::min(1.0 * step_.target_size[0] / input.width,
                                1.0 * step_.target_size[1] / input.height);
    // torchvision multiplies in single precision, which decides a side that comes out whole.
    const float factor =
        static_cast<float>(fit) * static_cast<float>(draw(step_.scale_range, random));
    const auto scaled = [&](int side) { return static_cast<float>(side) * factor; };
    plan.add(Scale{whole_size(scaled(input.height), scaled(input.width)), step_.interpolation});
  }

 private:
  ScaleJitter step_;
};

}  // namespace headrace::image
