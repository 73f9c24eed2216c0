#include "image/value_scale.h"

#include <cmath>

#include "core/fail.h"

namespace headrace::image {

void ValueScale::add(const Normalize& step) {
  normalizes_ = true;
  needs_three_channels_ |= step.mean.size() == 3 || step.std.size() == 3;
  for (size_t c = 0; c < 3; ++c) {
    offset_[c] += step.mean[c % step.mean.size()] * unit_[c];
    unit_[c] *= step.std[c % step.std.size()];
  }
}

std::optional<Normalization> ValueScale::normalization() const {
  if (!normalizes_) return std::nullopt;
  Normalization result;
  for (size_t c = 0; c < 3; ++c) {
    result.offset[c] = static_cast<float>(offset_[c]);
    result.scale[c] = static_cast<float>(1 / unit_[c]);
  }
  return result;
}

Padding ValueScale::in_grey_levels(Padding padding) const {
  if (!normalizes_ || padding.mode != PaddingMode::kConstant) return padding;
  for (size_t c = 0; c < 3; ++c) {
    const double level = std::round(offset_[c] + (padding.fill[c] * unit_[c]));
    if (level < 0 || level > 255) {
      fail<ArgumentError>(
          "a crop after Normalize pads with {}, which no pixel normalises to; put Normalize last",
          padding.fill[c]);
    }
    padding.fill[c] = static_cast<uint8_t>(level);
  }
  return padding;
}

}  // namespace headrace::image
