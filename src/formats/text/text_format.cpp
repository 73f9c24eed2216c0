#include "formats/text/text_format.h"

#include "core/fail.h"

namespace headrace::formats {

Field parsed_type(Field stated) {
  if (stated.kind != Kind::kArray && stated.kind != Kind::kList) return stated;
  if (stated.dtype >= DType::kFloat16) {
    stated.dtype = DType::kFloat64;
  } else if (stated.dtype != DType::kBool && stated.dtype != DType::kUInt64) {
    stated.dtype = DType::kInt64;
  }
  return stated;
}

std::string unnamed_column(size_t index) {
  return fmt::format("column_{}", index + 1);
}

void fail_not_utf8(int64_t line, const std::string& path) {
  fail<DataError>(
      "line {} of '{}' is not UTF-8. Name the file's encoding, such as encoding='cp1252'. If the "
      "line is damaged instead, encoding='utf-8' makes it a bad row",
      line, path);
}

const TextRecord* mark_invalid_text(std::span<TextRecord> records) {
  if (records.empty() || is_utf8({records.front().text.begin(), records.back().text.end()}))
    return nullptr;
  const TextRecord* first = nullptr;
  for (TextRecord& record : records) {
    if (is_utf8(record.text)) continue;
    record.fault = kLineIsNotUtf8;
    if (first == nullptr) first = &record;
  }
  return first;
}

}  // namespace headrace::formats
