#include "image/affine.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/fail.h"
#include "image/geometry.h"

namespace headrace::image {
namespace {

double radians(double degrees) {
  return degrees * std::numbers::pi / 180;
}

/// Shears across, shears down, rotates and scales about the centre, and then translates.
Affine forward_map(Size input, const Motion& motion) {
  const double angle = radians(motion.angle);
  const double across = std::tan(radians(motion.shear[0]));
  const double down = std::tan(radians(motion.shear[1]));
  const double cosine = motion.scale * std::cos(angle);
  const double sine = motion.scale * std::sin(angle);
  const double xx = cosine + (sine * down);
  const double yx = sine - (cosine * down);
  Affine map{{xx, -(xx * across) - sine, 0}, {yx, cosine - (yx * across), 0}};
  const auto [x, y] = motion.center.value_or(std::array{input.width / 2.0, input.height / 2.0});
  map.x[2] = x + motion.translate[0] - apply_row(map.x, x, y);
  map.y[2] = y + motion.translate[1] - apply_row(map.y, x, y);
  return map;
}

/// The number of pixels that the image's corners span on one axis.
double spanned(const std::array<double, 3>& row, Size input) {
  const auto [low, high] =
      std::minmax({apply_row(row, 0, 0), apply_row(row, input.width, 0),
                   apply_row(row, 0, input.height), apply_row(row, input.width, input.height)});
  constexpr double kNoise = 1e-4;
  return std::ceil(high - kNoise) - std::floor(low + kNoise);
}

}  // namespace

Warp warp_sampling(std::string_view step, Interpolation interpolation,
                   const std::optional<Fill>& fill, MaskFill mask_fill, StepContext& context) {
  Warp warp{
      .interpolation = interpolation,
      .outside = context.padding(step, PaddingMode::kConstant, fill.value_or(Fill{}), mask_fill),
      .blends_fill = fill.has_value()};
  for (size_t c = 0; c < 3; ++c) {
    warp.zero[c] =
        std::llround(std::clamp(context.values.level_of(0, c), 0.0, context.values.white()));
  }
  return warp;
}

Warp moved(Warp sampling, Size input, const Motion& motion, bool expand) {
  Affine& map = sampling.to_input = inverse(forward_map(input, motion));
  Size& size = sampling.size = input;
  if (!expand) return sampling;
  const bool quarter_turn = !motion.center && std::abs(std::fmod(motion.angle, 180)) == 90;
  size = quarter_turn ? Size{input.width, input.height}
                      : whole_size(spanned(map.y, input), spanned(map.x, input));
  // The result grows equally on all sides.
  const double left = (input.width - size.width) / 2.0;
  const double top = (input.height - size.height) / 2.0;
  map.x[2] = apply_row(map.x, left, top);
  map.y[2] = apply_row(map.y, left, top);
  return sampling;
}

void check_center(std::string_view step, const std::optional<std::array<double, 2>>& center) {
  if (center && !std::isfinite((*center)[0] + (*center)[1]))
    fail<ArgumentError>("{}: center must be finite", step);
}

Affine inverse(const Affine& map) {
  const double determinant = (map.x[0] * map.y[1]) - (map.x[1] * map.y[0]);
  Affine back{{map.y[1] / determinant, -map.x[1] / determinant, 0},
              {-map.y[0] / determinant, map.x[0] / determinant, 0}};
  back.x[2] = -apply_row(back.x, map.x[2], map.y[2]);
  back.y[2] = -apply_row(back.y, map.x[2], map.y[2]);
  return back;
}

}  // namespace headrace::image
