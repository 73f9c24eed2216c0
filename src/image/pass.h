#pragma once

#include <array>
#include <cstdint>

#include "headrace/image.h"
#include "image/view.h"

namespace headrace::image {

struct Padding {
  PaddingMode mode = PaddingMode::kConstant;
  std::array<uint8_t, 3> fill = {0, 0, 0};
};

/// One pass over the pixels. It crops `source` from the input, resizes that to `scaled`, crops
/// `window` from the result, and mirrors it if `flip` is set. A pass resizes or pads, never both.
struct Pass {
  Rect source;
  Size scaled;
  Rect window;
  bool flip = false;
  Interpolation interpolation = Interpolation::kBilinear;
  Padding padding;

  static Pass unchanged(Size size) { return {{0, 0, size}, size, {0, 0, size}}; }

  [[nodiscard]] bool scales() const { return scaled != source.size; }
  [[nodiscard]] bool pads() const { return !window.within(scaled); }
};

}  // namespace headrace::image
