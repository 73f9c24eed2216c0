#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "image/operation.h"
#include "image/value_scale.h"

namespace headrace::image {

/// What a step does to an image.
struct StepTraits {
  bool random = false;    ///< It makes draws, so `cache()` must not store its results.
  bool moves = false;     ///< It moves pixels, so masks and boxes must follow.
  bool recolors = false;  ///< It changes colours, and so needs to know black and white.
  bool blurs = false;
  bool keeps_size = false;  ///< Although it moves pixels.
};

/// What the steps so far add up to. Each step of a pipeline reads and updates it as it is set up.
struct StepContext {
  ValueScale values;
  bool optional = false;  ///< Whether this step is within a `RandomApply` or a `RandomChoice`.
  bool moves = false;
  bool random_geometry = false;
  bool random_size = false;             ///< Whether an image's size may have depended on a draw.
  std::optional<BoxFormat> box_format;  ///< What a step converts boxes to.
  bool repeats_pixels = false;          ///< Whether a step pads with parts of the image.
  bool erases_result = false;           ///< Whether a step uses `Plan::erase_result`.

  struct MaskPadding {
    std::string_view step;
    int64_t fill = 0;
    bool stated = false;  ///< Whether it was given for masks, and is not just the image's fill.
  };
  std::vector<MaskPadding> mask_paddings;

  /// Notes a step with these traits. Throws ArgumentError if it cannot stand here.
  void enter(std::string_view step, StepTraits traits);

  /// Converts a step's `fill` to the nearest grey levels. Throws ArgumentError if there are none.
  /// `step` must be a constant.
  Padding padding(std::string_view step, PaddingMode mode, const Fill& fill, MaskFill mask_fill);
};

}  // namespace headrace::image
