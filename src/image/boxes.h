#pragma once

#include <array>
#include <optional>

#include "headrace/image.h"
#include "image/plan.h"

namespace headrace::image {

using Box = std::array<float, 4>;

/// Returns the left, top, right and bottom of a box.
std::array<double, 4> corners_of(const Box& box, BoxFormat format);

/// Moves a box as `plan` moves the image, and clips it after each operation. Under a warp it
/// becomes the box around its four corners. Returns nothing if it is left empty. Throws DataError
/// if the numbers are no box of that format.
std::optional<Box> follow_box(const Plan& plan, const Box& box, BoxFormat format,
                              BoxFormat result_format);

}  // namespace headrace::image
