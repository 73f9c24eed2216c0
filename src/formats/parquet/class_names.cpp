#include "formats/parquet/class_names.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/json_depth.h"
#include "headrace/error.h"

namespace headrace::formats {
namespace {

/// A feature is a struct of features, a list of one, or an object with a "_type".
void add_class_names(const nlohmann::json& feature, const std::string& name, ClassNames& classes) {
  if (feature.is_array() && feature.size() == 1) add_class_names(feature[0], name, classes);
  if (!feature.is_object()) return;
  if (!feature.contains("_type") || !feature["_type"].is_string()) {
    for (const auto& [key, field] : feature.items())
      add_class_names(field, name.empty() ? key : std::string(name).append(".").append(key),
                      classes);
  } else if (feature.contains("feature")) {
    add_class_names(feature["feature"], name, classes);
  } else if (feature["_type"] == "ClassLabel" && feature.contains("names")) {
    const nlohmann::json& names = feature["names"];
    if (names.is_array() && std::ranges::all_of(names, &nlohmann::json::is_string))
      names.get_to(classes[name]);
  }
}

}  // namespace

ClassNames class_names_in(std::string_view json) {
  if (json.find("ClassLabel") == std::string_view::npos || nests_too_deep(json)) return {};
  const nlohmann::json whole = nlohmann::json::parse(json, nullptr, /*allow_exceptions=*/false);
  const nlohmann::json& info = whole.contains("info") ? whole["info"] : whole;
  ClassNames classes;
  if (info.contains("features")) add_class_names(info["features"], "", classes);
  return classes;
}

ClassNames class_names_beside(const storage::FileSet& files) {
  try {
    const auto info = files.file_system->stat(files.root + "dataset_info.json");
    if (!info || info->folder) return {};
    return class_names_in(storage::read_index_file(*files.file_system->open(*info), *info));
  } catch (const IoError&) {
    return {};  // Access may be granted to the data files alone.
  }
}

}  // namespace headrace::formats
