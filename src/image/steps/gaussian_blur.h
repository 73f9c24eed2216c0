#pragma once

#include "core/fail.h"
#include "image/check_arguments.h"
#include "image/geometry.h"
#include "image/step_op.h"

namespace headrace::image {

template <>
class StepOp<GaussianBlur> {
 public:
  static constexpr StepTraits kTraits{.random = true, .blurs = true};

  StepOp(const GaussianBlur& step, StepContext& /*context*/) : step_(step) {
    constexpr int kMaxKernel = 9999;
    for (const int side : step.kernel_size) {
      if (side < 1 || side > kMaxKernel || side % 2 == 0) {
        fail<ArgumentError>("GaussianBlur: kernel_size must be odd and from 1 to {}, got {}",
                            kMaxKernel, side);
      }
    }
    check_positive_range("GaussianBlur: sigma", step.sigma);
  }

  void add_to(Plan& plan, Random& random) const {
    plan.add(Blur{{step_.kernel_size[1], step_.kernel_size[0]}, draw(step_.sigma, random)});
  }

 private:
  GaussianBlur step_;
};

}  // namespace headrace::image
