#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "headrace/image.h"

namespace headrace::dataset {

/// What the last `decode_image` that gave a column took it for.
struct ImageColumn {
  enum class Role : uint8_t { kImage, kView, kPaired, kMask, kBoxes, kBoxLabels };

  Role role = Role::kImage;
  std::string image;  ///< The column that it follows or is a view of. An image names itself.
  bool random_geometry = false;
  bool random_size = false;
  double white = 255;  ///< The level of white, before any normalisation.
  image::BoxFormat box_format = image::BoxFormat::kXyxy;
  std::optional<image::Normalization> normalization;

  [[nodiscard]] bool is_picture() const { return role <= Role::kPaired; }
};

/// By name. It may have names that a later verb dropped, or gave to other values.
using ImageColumns = std::map<std::string, ImageColumn>;

/// Follows `rename`, which gives each key of `names` its value as a new name.
ImageColumns renamed(const ImageColumns& known, const std::map<std::string, std::string>& names);

/// Adds the columns of another part of a `concat`. Returns the name of one whose numbers mean
/// something else there, or "".
std::string add_image_columns(ImageColumns& known, const ImageColumns& more);

/// Whether it is a name such as "mask", "seg" or "annotation.bytes".
bool is_named_as_mask(const std::string& column);

}  // namespace headrace::dataset
