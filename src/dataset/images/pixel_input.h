#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "headrace/batch.h"
#include "headrace/image.h"
#include "image/processor.h"

namespace headrace::dataset {

/// Whether an array of this shape is [H, W], [C, H, W] or [H, W, C], with one or three channels.
bool is_picture_shape(const std::vector<int64_t>& shape);

/// Whether it is the last of those three.
bool has_channels_last(const std::vector<int64_t>& shape);

/// Reads the rows of a column as image files or as pixels.
class PixelInput {
 public:
  /// Each throws ArgumentError if the column's type does not suit.
  static PixelInput images(const Field& field, std::optional<image::ColorMode> mode);
  static PixelInput masks(const Field& field);

  [[nodiscard]] const Field& field() const { return field_; }

  /// What loading converts the samples to, if anything.
  [[nodiscard]] std::optional<image::Samples> samples() const { return samples_; }

  /// The type of a loaded row. Its shape ends in the height and the width, and any extent may be
  /// `kAnyExtent`.
  [[nodiscard]] const Field& loaded() const { return loaded_; }

  /// Nothing if rows differ in size.
  [[nodiscard]] std::optional<image::Size> size() const;

  /// Throws DataError if the row is no array of the column's type.
  [[nodiscard]] image::Input row(const Column& column, int64_t row) const;

 private:
  explicit PixelInput(const Field& field) : field_(field), loaded_{.name = field.name} {}

  [[nodiscard]] image::View view_of(const std::byte* data, std::span<const int64_t> shape) const;

  Field field_;
  Field layout_;  ///< Of an array, as the column holds it.
  bool channels_last_ = false;
  std::optional<image::Samples> samples_;
  Field loaded_;
};

}  // namespace headrace::dataset
