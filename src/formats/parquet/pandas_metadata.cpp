#include "formats/parquet/pandas_metadata.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "core/json_depth.h"

namespace headrace::formats {
namespace {

std::string text_at(const nlohmann::json& entry, const char* key) {
  return entry.contains(key) && entry[key].is_string() ? entry[key].get<std::string>() : "";
}

}  // namespace

void annotate_from_pandas(std::string_view json, std::span<ParquetColumn> columns) {
  if (json.empty() || nests_too_deep(json)) return;
  nlohmann::json whole = nlohmann::json::parse(json, nullptr, /*allow_exceptions=*/false);
  if (!whole.is_object()) return;
  std::string range_index;
  for (const nlohmann::json& index : whole["index_columns"]) {
    if (text_at(index, "kind") == "range") range_index = text_at(index, "name");
  }
  std::set<std::string> periods;
  for (const nlohmann::json& entry : whole["columns"]) {
    if (text_at(entry, "numpy_type").starts_with("period["))
      periods.insert(text_at(entry, "field_name"));
  }
  const auto holds_index = [&](const ParquetColumn& it) { return it.field.name == range_index; };
  if (std::ranges::any_of(columns, holds_index)) range_index.clear();
  for (ParquetColumn& column : columns) {
    column.annotation.range_index = range_index;
    column.annotation.period = periods.contains(column.field.name);
  }
}

}  // namespace headrace::formats
