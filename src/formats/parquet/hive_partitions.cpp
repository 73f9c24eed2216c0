#include "formats/parquet/hive_partitions.h"

#include <algorithm>
#include <charconv>

#include "formats/values/text_parsing.h"

namespace headrace::formats {
namespace {

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    uint8_t code = 0;
    const char* const digits = text.data() + i + 1;
    const bool escape = text[i] == '%' && i + 2 < text.size() &&
                        std::from_chars(digits, digits + 2, code, 16).ptr == digits + 2;
    decoded += escape ? static_cast<char>(code) : text[i];
    if (escape) i += 2;
  }
  return decoded;
}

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

void choose_type(Partitions& partitions, size_t column) {
  bool numbers = true;
  bool text = true;
  for (const std::vector<Value>& values : partitions.values) {
    const auto* value = std::get_if<std::string>(&values[column]);
    numbers = numbers && (value == nullptr || parse_number<int64_t>(*value));
    text = text && (value == nullptr || is_utf8(*value));
  }
  Field& field = partitions.schema[column];
  if (!numbers) {
    field.kind = text ? Kind::kString : Kind::kBytes;
    return;
  }
  field.dtype = DType::kInt64;
  for (std::vector<Value>& values : partitions.values) {
    const auto* value = std::get_if<std::string>(&values[column]);
    if (value != nullptr) values[column] = parse_number<int64_t>(*value).value();
  }
}

}  // namespace

Partitions hive_partitions(const storage::FileSet& files) {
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
  for (size_t column = 0; column < schema.size(); ++column) {
    choose_type(partitions, column);
    partitions.partial.push_back(files_with[column] < files.files.size());
  }
  return partitions;
}

}  // namespace headrace::formats
