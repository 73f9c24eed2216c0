#include "dataset/images/image_columns.h"

#include "core/lower_case.h"

namespace headrace::dataset {

ImageColumns renamed(const ImageColumns& known, const std::map<std::string, std::string>& names) {
  ImageColumns result;
  for (auto [name, column] : known) {
    if (names.contains(column.image)) column.image = names.at(column.image);
    if (names.contains(name)) {
      result.insert_or_assign(names.at(name), std::move(column));
    } else {
      result.emplace(name, std::move(column));
    }
  }
  return result;
}

std::string add_image_columns(ImageColumns& known, const ImageColumns& more) {
  std::string differing;
  for (const auto& [name, column] : more) {
    const ImageColumn& first = known.emplace(name, column).first->second;
    const bool same_scale = first.normalization.has_value() == column.normalization.has_value() &&
                            (column.normalization || first.white == column.white);
    const bool boxes = column.role == ImageColumn::Role::kBoxes;
    if (boxes ? first.box_format != column.box_format : column.is_picture() && !same_scale)
      differing = name;
  }
  return differing;
}

bool is_named_as_mask(const std::string& column) {
  const std::string name = lower_case(column);
  const auto has = [&](const char* word) { return name.find(word) != std::string::npos; };
  return (has("mask") && !has("masked")) || has("segmentation") || has("annotation") ||
         has("trimap") || name.ends_with("seg") || name.starts_with("seg_") ||
         name.starts_with("seg.");
}

}  // namespace headrace::dataset
