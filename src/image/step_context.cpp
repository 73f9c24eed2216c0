#include "image/step_context.h"

#include <cmath>

#include "core/fail.h"

namespace headrace::image {

void StepContext::enter(std::string_view step, StepTraits traits) {
  if (traits.recolors && !values.suits_color_steps()) {
    fail<ArgumentError>(
        "{} needs pixels or values from 0 to 1, but comes after Normalize or a ToDtype without "
        "scale; put that after it",
        step);
  }
  if (erases_result && (traits.moves || traits.recolors || traits.blurs)) {
    fail<ArgumentError>(
        "{} comes after a RandomErasing that writes values which no pixel has; put RandomErasing "
        "last",
        step);
  }
  moves |= traits.moves;
  random_size |= traits.moves && !traits.keeps_size && optional;
  random_geometry |= traits.moves && (traits.random || optional);
}

Padding StepContext::padding(std::string_view step, PaddingMode mode, const Fill& fill,
                             MaskFill mask_fill) {
  Padding result{mode};
  repeats_pixels |= mode == PaddingMode::kReflect || mode == PaddingMode::kSymmetric;
  if (mode != PaddingMode::kConstant) return result;
  for (size_t c = 0; c < 3; ++c) {
    const double level = std::round(values.level_of(fill[c], c));
    if (level >= 0 && level <= values.white()) {
      result.fill[c] = static_cast<uint64_t>(level);
    } else if (values.normalizes()) {
      fail<ArgumentError>(
          "{} after Normalize or ToTensor pads with {}, which no pixel normalises to; put "
          "Normalize last",
          step, fill[c]);
    } else {
      fail<ArgumentError>("{}: fill must be from 0 to {}, got {}", step, values.white(), fill[c]);
    }
  }
  const bool one_number =
      fill[0] == fill[1] && fill[0] == fill[2] && fill[0] == std::trunc(fill[0]);
  result.mask_fill = mask_fill.value_or(one_number ? std::llround(fill[0]) : 0);
  mask_paddings.push_back({step, result.mask_fill, mask_fill.has_value()});
  return result;
}

}  // namespace headrace::image
