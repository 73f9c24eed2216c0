#include "image/augmentation_space.h"

#include <cmath>
#include <numbers>

#include "image/affine.h"
#include "image/check_arguments.h"
#include "image/geometry.h"

namespace headrace::image {

AugmentationSpace::AugmentationSpace(std::string_view step, int bins, const Limits& limits,
                                     const Warp& sampling, const StepContext& context)
    : bins_(bins), limits_(limits), sampling_(sampling), white_(context.values.white()) {
  check_length(fmt::format("{}: num_magnitude_bins", step), bins, 2);
}

Augmentation AugmentationSpace::draw_any(Random& random) {
  return static_cast<Augmentation>(random.below(static_cast<uint64_t>(Augmentation::kInvert)));
}

void AugmentationSpace::add_to(Plan& plan, Augmentation augmentation, int bin,
                               Random& random) const {
  using enum Adjust::Kind;
  const Size size = plan.size();
  const double sign = random.uniform() < 0.5 ? -1 : 1;
  const auto up_to = [&](double limit) { return limit * bin / (bins_ - 1); };
  const auto shift = [&](int side) {
    const double limit = limits_.translate_pixels.value_or(150.0 * side / 331);
    return static_cast<int>(sign * up_to(limit));
  };
  const auto translate = [&](int down, int across) {
    plan.add(Crop{{-down, -across, size}, sampling_.outside});
  };
  const auto shear = [&](size_t axis) {
    Motion motion{.center = {{0, 0}}};
    motion.shear[axis] = sign * std::atan(up_to(limits_.shear)) * 180 / std::numbers::pi;
    plan.add(moved(sampling_, size, motion));
  };
  const double factor = 1 + (sign * up_to(limits_.enhance));
  switch (augmentation) {
    case Augmentation::kIdentity:
      return;
    case Augmentation::kShearX:
      return shear(0);
    case Augmentation::kShearY:
      return shear(1);
    case Augmentation::kTranslateX:
      return translate(0, shift(size.width));
    case Augmentation::kTranslateY:
      return translate(shift(size.height), 0);
    case Augmentation::kRotate:
      return plan.add(moved(sampling_, size, {.angle = sign * up_to(limits_.degrees)}));
    case Augmentation::kBrightness:
      return plan.add(Adjust{kBrightness, factor});
    case Augmentation::kColor:
      return plan.add(Adjust{kSaturation, factor});
    case Augmentation::kContrast:
      return plan.add(Adjust{kContrast, factor});
    case Augmentation::kSharpness:
      return plan.add(Sharpen{factor});
    case Augmentation::kPosterize:
      return plan.add(Adjust{kPosterize, round_even(8 - up_to(limits_.dropped_bits))});
    case Augmentation::kSolarize:
      return plan.add(Adjust{kSolarize, white_ - up_to(white_)});
    case Augmentation::kAutoContrast:
      return plan.add(Adjust{kAutocontrast});
    case Augmentation::kEqualize:
      return plan.add(Adjust{kEqualize});
    case Augmentation::kInvert:
      return plan.add(Adjust{kSolarize, 0});
  }
}

}  // namespace headrace::image
