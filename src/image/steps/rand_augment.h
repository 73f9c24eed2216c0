#pragma once

#include "core/fail.h"
#include "image/affine.h"
#include "image/augmentation_space.h"
#include "image/step_op.h"

namespace headrace::image {

template <>
class StepOp<RandAugment> {
 public:
  static constexpr StepTraits kTraits{
      .random = true, .moves = true, .recolors = true, .keeps_size = true};

  StepOp(const RandAugment& step, StepContext& context)
      : count_(step.num_ops),
        bin_(step.magnitude),
        space_("RandAugment", step.num_magnitude_bins, {},
               warp_sampling("RandAugment", step.interpolation, step.fill, step.mask_fill, context),
               context) {
    constexpr int kMaxOps = 1000;
    if (count_ < 0 || count_ > kMaxOps)
      fail<ArgumentError>("RandAugment: num_ops must be from 0 to {}, got {}", kMaxOps, count_);
    if (bin_ < 0 || bin_ >= space_.bins()) {
      fail<ArgumentError>("RandAugment: magnitude must be from 0 to {}, the last bin, got {}",
                          space_.bins() - 1, bin_);
    }
  }

  void add_to(Plan& plan, Random& random) const {
    for (int i = 0; i < count_; ++i)
      space_.add_to(plan, AugmentationSpace::draw_any(random), bin_, random);
  }

 private:
  int count_;
  int bin_;
  AugmentationSpace space_;
};

}  // namespace headrace::image
