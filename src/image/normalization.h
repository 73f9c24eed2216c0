#pragma once

#include <array>

namespace headrace::image {

/// `(grey level - offset) * scale` for each channel. No target can fuse that into one rounding, so
/// all give the same bits.
struct Normalization {
  std::array<float, 3> offset = {0, 0, 0};
  std::array<float, 3> scale = {1, 1, 1};
};

}  // namespace headrace::image
