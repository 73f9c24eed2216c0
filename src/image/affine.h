#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "image/operation.h"
#include "image/step_context.h"

namespace headrace::image {

/// The arguments of torchvision's `affine`. Angles are in degrees.
struct Motion {
  double angle = 0;  ///< Clockwise.
  std::array<double, 2> translate = {0, 0};
  double scale = 1;
  std::array<double, 2> shear = {0, 0};
  std::optional<std::array<double, 2>> center;  ///< By default the image's.
};

/// Returns a warp that samples and fills as a step's arguments say, and does not move yet.
Warp warp_sampling(std::string_view step, Interpolation interpolation,
                   const std::optional<Fill>& fill, MaskFill mask_fill, StepContext& context);

/// Returns `sampling` with the motion. With `expand`, the result has room for the whole image.
Warp moved(Warp sampling, Size input, const Motion& motion, bool expand = false);

/// Throws ArgumentError unless both coordinates are finite.
void check_center(std::string_view step, const std::optional<std::array<double, 2>>& center);

Affine inverse(const Affine& map);

inline double apply_row(const std::array<double, 3>& row, double x, double y) {
  return (row[0] * x) + (row[1] * y) + row[2];
}

}  // namespace headrace::image
