#include "image/value_scale.h"

namespace headrace::image {

ValueScale::ValueScale(int sample_bytes) : white_(sample_bytes == 1 ? 255 : 65535) {}

void ValueScale::add(const Normalize& step) {
  if (!normalizes_) unit_.fill(white_);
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

bool ValueScale::suits_color_steps() const {
  return !normalizes_ ||
         (offset_ == std::array{0.0, 0.0, 0.0} && unit_ == std::array{white_, white_, white_});
}

}  // namespace headrace::image
