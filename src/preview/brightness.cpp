#include "preview/brightness.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/column/ragged_array.h"
#include "image/view.h"

namespace headrace::preview {
namespace {

/// The share of values at either end that may be cut off, such as a sensor's stuck pixels.
constexpr double kOutliers = 0.001;

double denormalized(float value, const image::Normalization& by, size_t channel) {
  return (double{value} / by.scale[channel]) + by.offset[channel];
}

/// Of a sample of the pictures' values.
class Quantiles {
 public:
  Quantiles(std::span<const Picture* const> pictures, const image::Normalization& undone) {
    constexpr int64_t kValuesPerPicture = 4096;
    for (const Picture* picture : pictures) {
      const int64_t count = std::ssize(picture->values);
      for (int64_t i = 0; i < count; i += (count / kValuesPerPicture) | 1)
        sorted_.push_back(denormalized(picture->values[i], undone, i / area(picture->size)));
    }
    std::ranges::sort(sorted_);
  }

  [[nodiscard]] double at(double share) const {
    return sorted_[std::lround(share * static_cast<double>(sorted_.size() - 1))];
  }

 private:
  std::vector<double> sorted_;
};

}  // namespace

Brightness::Brightness(const dataset::Node& column,
                       const std::optional<image::Normalization>& recorded,
                       std::span<const Picture* const> pictures) {
  constexpr double kNearlyBlack = 1.0 / 8;
  const bool bytes = numbers_layout(column.field).value_or(Field{}).dtype == DType::kUInt8;
  const Quantiles values(pictures, {});
  const double low = values.at(kOutliers);
  const double high = values.at(1 - kOutliers);
  const bool unit = !bytes && low >= -0.02 && high <= 1.02;
  const bool mapped = column.lineage.mapped;
  if (recorded && !(unit && mapped) && undo(*recorded, mapped, pictures)) return;

  if (bytes || unit) {
    white_ = bytes ? 255 : 1;
    if (values.at(1) <= 0 || values.at(1) >= white_ * kNearlyBlack) return;
    white_ = values.at(1);
  } else if (low >= -1.02 && high <= 1.02 && low < -0.5) {
    black_ = -1;
    white_ = 1;
  } else if (low >= 0 && high > 32 && high < 65536) {
    white_ = full_scale_for(static_cast<float>(high));
    if (white_ == 255) return;
  } else {
    black_ = low < high ? low : low - 1;
    white_ = low < high ? high : high + 1;
  }
  note_ = fmt::format("black is {:.5g} and white is {:.5g}", black_, white_);
}

bool Brightness::undo(const image::Normalization& recorded, bool mapped,
                      std::span<const Picture* const> pictures) {
  const Quantiles levels(pictures, recorded);
  // The noise of RandomErasing lies partly outside the range of levels.
  if (levels.at(mapped ? 0.1 : 0.3) < -32) return false;
  undone_ = recorded;
  // One unit is 255 or 65535 levels times the standard deviation.
  const bool sixteen_bits = std::abs(recorded.scale[0]) < 1e-3 || levels.at(0.9) > 600;
  if (sixteen_bits) {
    white_ = full_scale_for(static_cast<float>(levels.at(1 - kOutliers)));
    note_ = fmt::format("before normalisation, black is 0 and white is {}", white_);
  }
  return true;
}

uint8_t Brightness::level_of(float value, size_t channel) const {
  const double share = (denormalized(value, undone_, channel) - black_) / (white_ - black_);
  return share > 0 ? static_cast<uint8_t>(std::lround(255 * std::min(share, 1.0))) : 0;
}

}  // namespace headrace::preview
