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

bool is_named_as_mask(const std::string& column) {
  const std::string name = lower_case(column);
  const auto has = [&](const char* word) { return name.find(word) != std::string::npos; };
  return (has("mask") && !has("masked")) || has("segmentation") || has("annotation") ||
         has("trimap") || name.ends_with("seg") || name.starts_with("seg_") ||
         name.starts_with("seg.");
}

}  // namespace headrace::dataset
