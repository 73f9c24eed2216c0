#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "dataset/node.h"
#include "headrace/image.h"

namespace headrace::dataset {

/// What the last `decode_image` that gave a column took it for.
struct ImageColumn {
  enum class Role : uint8_t { kImage, kView, kPaired, kMask, kBoxes, kBoxLabels };

  Role role = Role::kImage;
  std::string image;  ///< The column that it follows or is a view of. An image names itself.
  bool random_geometry = false;
  image::BoxFormat box_format = image::BoxFormat::kXyxy;
  std::optional<image::Normalization> normalization;
};

/// By name. It may have names that a later verb dropped, or gave to other values.
using ImageColumns = std::map<std::string, ImageColumn>;

/// Follows `rename`, which gives each key of `names` its value as a new name.
ImageColumns renamed(const ImageColumns& known, const std::map<std::string, std::string>& names);

/// `column` is about to get random geometry that none of `others` follows. This warns if one of
/// them belongs to it, or has random geometry of its own.
void warn_of_separate_geometry(const ImageColumns& known, const std::string& column,
                               std::span<const NodePtr> others);

}  // namespace headrace::dataset
