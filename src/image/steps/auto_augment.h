#pragma once

#include <span>

#include "image/affine.h"
#include "image/augmentation_space.h"
#include "image/learned_policies.h"
#include "image/step_op.h"

namespace headrace::image {

template <>
class StepOp<AutoAugment> {
 public:
  static constexpr StepTraits kTraits{
      .random = true, .moves = true, .recolors = true, .keeps_size = true};

  StepOp(const AutoAugment& step, StepContext& context)
      : policy_(learned_policy(step.policy)),
        space_("AutoAugment", kPolicyBins, {},
               warp_sampling("AutoAugment", step.interpolation, step.fill, step.mask_fill, context),
               context) {}

  void add_to(Plan& plan, Random& random) const {
    for (const PolicyEntry& entry : policy_[random.below(policy_.size())]) {
      if (random.uniform() < entry.p) space_.add_to(plan, entry.augmentation, entry.bin, random);
    }
  }

 private:
  std::span<const SubPolicy> policy_;
  AugmentationSpace space_;
};

}  // namespace headrace::image
