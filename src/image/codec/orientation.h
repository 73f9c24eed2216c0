#pragma once

#include "image/kernel/scratch.h"
#include "image/pass.h"

namespace headrace::image {

/// The rotation or mirroring that makes a stored image upright.
class Orientation {
 public:
  /// `orientation` is EXIF's number, from 1 to 8.
  explicit Orientation(int orientation);

  [[nodiscard]] Size upright_size(Size stored) const;

  /// Returns where `region` of the upright image lies in a stored image of size `stored`.
  [[nodiscard]] Rect stored_region(Rect region, Size stored) const;

  /// How the upright image lies in one that is reduced by `shrink` and then made upright.
  [[nodiscard]] Reduction reduction(Size stored, int shrink) const;

  /// Makes what a decoder gave upright. The result is held in `scratch`, or is `stored` if that is
  /// upright already.
  [[nodiscard]] View apply(const View& stored, Scratch& scratch) const;

 private:
  // These are applied in this order.
  bool reverses_rows_;
  bool reverses_columns_;
  bool transposes_;
};

}  // namespace headrace::image
