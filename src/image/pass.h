#pragma once

#include "image/operation.h"

namespace headrace::image {

/// How a decoder reduced an image. Its pixel (y, x) lies in pixel ((y + top) / shrink,
/// (x + left) / shrink) of the reduced one.
struct Reduction {
  int shrink = 1;
  int top = 0;
  int left = 0;
};

/// One pass over the pixels. It crops `source` from the input, resizes that to `scaled`, crops
/// `window` from the result, and mirrors it as the flips say. A pass resizes or pads, never both.
struct Pass {
  Rect source;
  Size scaled;
  Rect window;
  bool flip = false;
  bool flip_vertical = false;
  Interpolation interpolation = Interpolation::kBilinear;
  Padding padding;
  Reduction reduction;  ///< Of the input, whose full size `source` counts in.

  static Pass unchanged(Size size) { return {{0, 0, size}, size, {0, 0, size}}; }

  [[nodiscard]] bool scales() const { return scaled != source.size; }
  [[nodiscard]] bool pads() const { return !window.within(scaled); }
  [[nodiscard]] bool flips() const { return flip || flip_vertical; }
};

}  // namespace headrace::image
