#pragma once

#include <array>
#include <optional>

#include "headrace/image.h"

namespace headrace::image {

/// The combined effect of the `Normalize` steps up to some point of a pipeline. Wherever they
/// stand, the pipeline works on grey levels and normalises once, at the end.
class ValueScale {
 public:
  explicit ValueScale(int sample_bytes = 1);

  void add(const Normalize& step);

  /// Nothing if no `Normalize` was added.
  [[nodiscard]] std::optional<Normalization> normalization() const;
  [[nodiscard]] bool normalizes() const { return normalizes_; }
  [[nodiscard]] bool needs_three_channels() const { return needs_three_channels_; }

  /// The level of white.
  [[nodiscard]] double white() const { return white_; }

  /// Whether values are levels or run from 0 to 1, which is what colour steps expect.
  [[nodiscard]] bool suits_color_steps() const;

  /// The grey level that has `value` here. It need not be whole, or lie from 0 to `white()`.
  [[nodiscard]] double level_of(double value, size_t channel) const {
    return offset_[channel] + (value * unit_[channel]);
  }

  [[nodiscard]] double value_of(double level, size_t channel) const {
    return (level - offset_[channel]) / unit_[channel];
  }

  /// The number of levels from one whole value to the next.
  [[nodiscard]] double unit(size_t channel) const { return unit_[channel]; }

 private:
  double white_;
  bool normalizes_ = false;
  bool needs_three_channels_ = false;
  // A value is `(grey level - offset) / unit`.
  std::array<double, 3> offset_ = {0, 0, 0};
  std::array<double, 3> unit_ = {1, 1, 1};
};

}  // namespace headrace::image
