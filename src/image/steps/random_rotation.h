#pragma once

#include <optional>

#include "image/affine.h"
#include "image/check_arguments.h"
#include "image/geometry.h"
#include "image/step_op.h"

namespace headrace::image {

template <>
class StepOp<RandomRotation> {
 public:
  /// With `expand` it does change the size, and says so by itself.
  static constexpr StepTraits kTraits{.random = true, .moves = true, .keeps_size = true};

  StepOp(const RandomRotation& step, StepContext& context)
      : step_(step),
        sampling_(warp_sampling("RandomRotation", step.interpolation, step.fill, step.mask_fill,
                                context)) {
    context.random_size |= step.expand;
    check_range("RandomRotation: degrees", step.degrees);
    check_center("RandomRotation", step.center);
  }

  [[nodiscard]] std::optional<Size> size_after(std::optional<Size> input) const {
    return step_.expand ? std::nullopt : input;
  }

  void add_to(Plan& plan, Random& random) const {
    const Motion motion{.angle = -draw(step_.degrees, random), .center = step_.center};
    plan.add(moved(sampling_, plan.size(), motion, step_.expand));
  }

 private:
  RandomRotation step_;
  Warp sampling_;
};

}  // namespace headrace::image
