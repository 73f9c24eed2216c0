#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "core/random.h"
#include "image/plan.h"
#include "image/step_context.h"

namespace headrace::image {

/// What the policy steps choose from. Steps draw these by number, so their order is fixed.
enum class Augmentation : uint8_t {
  kIdentity,
  kShearX,
  kShearY,
  kTranslateX,
  kTranslateY,
  kRotate,
  kBrightness,
  kColor,
  kContrast,
  kSharpness,
  kPosterize,
  kSolarize,
  kAutoContrast,
  kEqualize,
  kInvert,
};

/// The augmentations of `RandAugment`, `TrivialAugmentWide` and `AutoAugment`, each with its scale
/// of magnitudes.
class AugmentationSpace {
 public:
  /// The magnitudes in the last bin.
  struct Limits {
    double shear = 0.3;
    std::optional<double> translate_pixels;  ///< Without it, a share of the image's side.
    double degrees = 30;
    double enhance = 0.9;
    int dropped_bits = 4;
  };

  /// `sampling` is what `warp_sampling` gives.
  AugmentationSpace(std::string_view step, int bins, const Limits& limits, const Warp& sampling,
                    const StepContext& context);

  /// Draws any augmentation but `kInvert`.
  static Augmentation draw_any(Random& random);

  /// Adds the augmentation with the magnitude of `bin`, whose sign it draws.
  void add_to(Plan& plan, Augmentation augmentation, int bin, Random& random) const;

  [[nodiscard]] int bins() const { return bins_; }

 private:
  int bins_;
  Limits limits_;
  Warp sampling_;
  double white_;
};

}  // namespace headrace::image
