#pragma once

#include "core/fail.h"
#include "image/affine.h"
#include "image/check_arguments.h"
#include "image/geometry.h"
#include "image/step_op.h"

namespace headrace::image {

template <>
class StepOp<RandomAffine> {
 public:
  static constexpr StepTraits kTraits{.random = true, .moves = true, .keeps_size = true};

  StepOp(const RandomAffine& step, StepContext& context)
      : step_(step),
        sampling_(
            warp_sampling("RandomAffine", step.interpolation, step.fill, step.mask_fill, context)) {
    check_range("RandomAffine: degrees", step.degrees);
    for (const double share : step.translate) {
      if (!(share >= 0 && share <= 1))
        fail<ArgumentError>("RandomAffine: translate must be from 0 to 1, got {}", share);
    }
    check_positive_range("RandomAffine: scale", step.scale);
    check_range("RandomAffine: shear", step.shear_x);
    check_range("RandomAffine: shear", step.shear_y);
    check_center("RandomAffine", step.center);
  }

  void add_to(Plan& plan, Random& random) const {
    const Size size = plan.size();
    const auto shift = [&](double most) { return round_even(random.uniform(-most, most)); };
    const Motion motion{.angle = draw(step_.degrees, random),
                        .translate = {shift(step_.translate[0] * size.width),
                                      shift(step_.translate[1] * size.height)},
                        .scale = draw(step_.scale, random),
                        .shear = {draw(step_.shear_x, random), draw(step_.shear_y, random)},
                        .center = step_.center};
    plan.add(moved(sampling_, size, motion));
  }

 private:
  RandomAffine step_;
  Warp sampling_;
};

}  // namespace headrace::image
