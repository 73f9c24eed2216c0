#include "dataset/images/image_columns.h"

#include <fmt/format.h>

#include "headrace/warning.h"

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

void warn_of_separate_geometry(const ImageColumns& known, const std::string& column,
                               std::span<const NodePtr> others) {
  using enum ImageColumn::Role;
  const std::string& origin = known.contains(column) ? known.at(column).image : column;
  for (const NodePtr& node : others) {
    const std::string& name = node->field.name;
    const auto found = known.find(name);
    if (found == known.end()) continue;
    const ImageColumn& other = found->second;
    const bool related = other.image == origin;
    if (related && other.role != kView) {
      warn(
          fmt::format("column '{}' gets random geometry that column '{}' does not follow, so they "
                      "will no longer "
                      "line up. Name every column that belongs to '{}' in masks=, paired=, boxes= "
                      "or box_labels= "
                      "of each of its decode_image calls",
                      column, name, origin));
      return;
    }
    if (!related && other.random_geometry) {
      warn(
          fmt::format("columns '{0}' and '{1}' each get random geometry of their own, so they will "
                      "not line up. "
                      "For one crop of both, write decode_image('{0}', ..., masks=['{1}']), or "
                      "paired=['{1}'] for "
                      "an image; for several crops of one image, pass views=",
                      name, column));
      return;
    }
  }
}

}  // namespace headrace::dataset
