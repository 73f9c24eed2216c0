#include "formats/parquet/hive_partitions.h"

#include <arrow/util/value_parsing.h>

#include <algorithm>

#include "core/column/scalar_value.h"
#include "core/fail.h"
#include "core/lower_case.h"
#include "core/percent_encoding.h"
#include "formats/values/text_parsing.h"
#include "headrace/printable.h"

namespace headrace::formats {
namespace {

bool is_partition(std::string_view folder) {
  const size_t sign = folder.find('=');
  return sign != 0 && sign != std::string_view::npos;
}

/// Returns the length of `root` without the "key=value" folders at its end.
size_t table_root_bytes(std::string_view root) {
  while (root.size() > 1) {
    const size_t start = root.rfind('/', root.size() - 2) + 1;
    if (!is_partition(root.substr(start))) break;
    root = root.substr(0, start);
  }
  return root.size();
}

Field inferred_partition_type(const Partitions& partitions, size_t column) {
  std::map<int64_t, std::string_view> spellings;
  bool numbers = true;
  bool text = true;
  for (const std::vector<Value>& values : partitions.values) {
    const auto* value = std::get_if<std::string>(&values[column]);
    if (value == nullptr) continue;
    const auto number = parse_number<int64_t>(*value);
    // As numbers, "007" and "7" would become one partition.
    numbers = numbers && number && spellings.emplace(*number, *value).first->second == *value;
    text = text && is_utf8(*value);
  }
  if (numbers) return {.dtype = DType::kInt64};
  return {.kind = text ? Kind::kString : Kind::kBytes};
}

Field stated_partition_type(const std::string& key, const std::string& type) {
  Field field = parse_type(type);
  const bool scalar = field.kind == Kind::kArray && field.shape.empty() &&
                      !field.time_type.starts_with("timedelta");
  if (!scalar && field.kind != Kind::kString && field.kind != Kind::kBytes) {
    fail<ArgumentError>(
        "partition_types: '{}' cannot be {}; use a string, bytes, number, bool or datetime64", key,
        type);
  }
  return field;
}

/// Takes ISO 8601. A time with a zone is converted to UTC.
std::optional<Value> parse_partition_time(const std::string& text, const std::string& type) {
  const std::string unit = type.substr(type.find('['));
  const arrow::TimeUnit::type arrow_unit =
      unit == "[ns]" ? arrow::TimeUnit::NANO : arrow::TimeUnit::MICRO;
  int64_t count = 0;
  if (!arrow::internal::ParseTimestampISO8601(text.data(), text.size(), arrow_unit, &count))
    return std::nullopt;
  return Time{count, unit == "[ns]" ? type : "datetime64[us]"};
}

std::optional<Value> parse_partition_text(const std::string& text, const Field& field) {
  if (field.kind == Kind::kString && !is_utf8(text)) return std::nullopt;
  if (field.ragged()) return text;
  if (!field.time_type.empty()) return parse_partition_time(text, field.time_type);
  if (field.dtype >= DType::kFloat16) return parse_number<double>(text);
  if (field.dtype == DType::kUInt64) return parse_number<uint64_t>(text);
  const std::string word = field.dtype == DType::kBool ? lower_case(text) : "";
  if (word == "true" || word == "false") return static_cast<int64_t>(word == "true");
  return parse_number<int64_t>(text);
}

Value folder_value(const std::string& text, const Field& field, const std::string& path) {
  try {
    if (const auto value = parse_partition_text(text, field)) return partition_value(*value, field);
  } catch (const ArgumentError&) {  // NOLINT(bugprone-empty-catch): the error below names the file.
  }
  fail<DataError>(
      "'{}' lies in the partition {}={}, which is no {}; give that key another type in "
      "partition_types",
      path, field.name, printable(text), field.type_name());
}

void apply_partition_types(Partitions& partitions, const storage::FileSet& files,
                           const std::map<std::string, std::string>& types) {
  for (const auto& [key, type] : types) {
    if (std::ranges::count(partitions.schema, key, &Field::name) > 0) continue;
    fail<ArgumentError>(
        "partition_types names '{0}', but no file of '{1}' lies in a folder '{0}=...'", key,
        files.title());
  }
  for (size_t column = 0; column < partitions.schema.size(); ++column) {
    Field& field = partitions.schema[column];
    const std::string key = field.name;
    field = types.contains(key) ? stated_partition_type(key, types.at(key))
                                : inferred_partition_type(partitions, column);
    field.name = key;
    for (size_t file = 0; file < files.files.size(); ++file) {
      Value& value = partitions.values[file][column];
      if (const auto* text = std::get_if<std::string>(&value))
        value = folder_value(*text, field, files.files[file].path);
    }
  }
}

}  // namespace

Partitions hive_partitions(const storage::FileSet& files,
                           const std::map<std::string, std::string>& types) {
  Partitions partitions;
  std::vector<size_t> files_with;
  Schema& schema = partitions.schema;
  const size_t root_bytes = table_root_bytes(files.root);
  for (const storage::FileInfo& file : files.files) {
    std::vector<Value>& values = partitions.values.emplace_back();
    std::string_view rest = std::string_view(file.path).substr(root_bytes);
    for (size_t slash = rest.find('/'); slash != std::string_view::npos; slash = rest.find('/')) {
      const std::string_view folder = rest.substr(0, slash);
      rest.remove_prefix(slash + 1);
      if (!is_partition(folder)) continue;
      const size_t sign = folder.find('=');
      const std::string key = percent_decoded(folder.substr(0, sign));
      const size_t column = std::ranges::find(schema, key, &Field::name) - schema.begin();
      if (column == schema.size()) schema.push_back({.name = key});
      values.resize(schema.size());
      files_with.resize(schema.size());
      ++files_with[column];
      const std::string_view value = folder.substr(sign + 1);
      if (value != "__HIVE_DEFAULT_PARTITION__") values[column] = percent_decoded(value);
    }
  }
  for (std::vector<Value>& values : partitions.values) values.resize(schema.size());
  for (const size_t count : files_with) partitions.partial.push_back(count < files.files.size());
  apply_partition_types(partitions, files, types);
  return partitions;
}

Value partition_value(const Value& value, const Field& field) {
  constexpr std::string_view kUse = "a partition";
  if (std::holds_alternative<std::monostate>(value)) return value;
  if (field.ragged()) return text_for(value, field, kUse);
  const Exact number = load_exact(stored_number(value, field, kUse).data(), field.dtype);
  if (field.dtype >= DType::kFloat16) return static_cast<double>(number);
  if (field.dtype == DType::kUInt64) return static_cast<uint64_t>(number);
  return static_cast<int64_t>(number);
}

}  // namespace headrace::formats
