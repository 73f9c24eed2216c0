#pragma once

#include "image/kernel/scratch.h"
#include "image/view.h"

namespace headrace::image {

/// How a stored image becomes the upright one.
class Orientation {
 public:
  /// From an EXIF orientation, 1 to 8.
  explicit Orientation(int orientation);

  [[nodiscard]] Size upright_size(Size stored) const;

  /// Where `region` of the upright image lies in a stored image of that size.
  [[nodiscard]] Rect stored_region(Rect region, Size stored) const;

  /// Turns interleaved pixels. The result is held in `scratch`, or is `stored` if that is upright.
  [[nodiscard]] View apply(const View& stored, Scratch& scratch) const;

 private:
  // In this order.
  bool reverses_rows_;
  bool reverses_columns_;
  bool transposes_;
};

}  // namespace headrace::image
