#pragma once

#include <array>
#include <optional>

#include "headrace/image.h"
#include "image/pass.h"

namespace headrace::image {

/// The combined effect of the `Normalize` steps up to some point of a pipeline. Wherever they
/// stand, the pipeline works on grey levels and normalises once, at the end.
class ValueScale {
 public:
  void add(const Normalize& step);

  /// Nothing if no `Normalize` was added.
  [[nodiscard]] std::optional<Normalization> normalization() const;
  [[nodiscard]] bool needs_three_channels() const { return needs_three_channels_; }

  /// After a `Normalize`, a step's fill is a normalised value. This converts it to the grey level
  /// that normalises to that value, and throws ArgumentError if there is none.
  [[nodiscard]] Padding in_grey_levels(Padding padding) const;

 private:
  bool normalizes_ = false;
  bool needs_three_channels_ = false;
  // A normalised value is `(grey level - offset) / unit`.
  std::array<double, 3> offset_ = {0, 0, 0};
  std::array<double, 3> unit_ = {255, 255, 255};
};

}  // namespace headrace::image
