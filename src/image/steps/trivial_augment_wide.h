#pragma once

#include "image/affine.h"
#include "image/augmentation_space.h"
#include "image/geometry.h"
#include "image/step_op.h"

namespace headrace::image {

template <>
class StepOp<TrivialAugmentWide> {
 public:
  static constexpr StepTraits kTraits{
      .random = true, .moves = true, .recolors = true, .keeps_size = true};

  StepOp(const TrivialAugmentWide& step, StepContext& context)
      : space_("TrivialAugmentWide", step.num_magnitude_bins,
               {.shear = 0.99,
                .translate_pixels = 32,
                .degrees = 135,
                .enhance = 0.99,
                .dropped_bits = 6},
               warp_sampling("TrivialAugmentWide", step.interpolation, step.fill, step.mask_fill,
                             context),
               context) {}

  void add_to(Plan& plan, Random& random) const {
    const Augmentation augmentation = AugmentationSpace::draw_any(random);
    const int bin = draw_offset(space_.bins() - 1, random);
    space_.add_to(plan, augmentation, bin, random);
  }

 private:
  AugmentationSpace space_;
};

}  // namespace headrace::image
