#include "dataset/transforms/category_keys.h"

#include "core/column/scalar_value.h"
#include "core/fail.h"

namespace headrace::dataset {
namespace {

bool holds_numbers(const Field& field) {
  return field.kind == Kind::kArray || field.kind == Kind::kList;
}

}  // namespace

void require_categories(std::string_view verb, const Field& field) {
  if (field.kind == Kind::kImage || field.kind == Kind::kNested ||
      field.kind == Kind::kUnsupported ||
      (holds_numbers(field) && field.dtype >= DType::kFloat16)) {
    fail<ArgumentError>("{} needs texts or integers, but column '{}' is {}", verb, field.name,
                        field.type_name());
  }
}

std::string key_of(const Value& value, const Field& field) {
  if (!holds_numbers(field)) return text_for(value, field, "the vocabulary");
  Field wide = field;
  if (wide.dtype != DType::kUInt64) wide.dtype = DType::kInt64;
  return std::string(text_of(stored_number(value, wide, "the vocabulary")));
}

Value value_of(std::string_view key, const Field& field) {
  if (!holds_numbers(field)) return std::string(key);
  if (field.dtype == DType::kUInt64) return load_unaligned<uint64_t>(cell_of(key).data());
  const auto number = load_unaligned<int64_t>(cell_of(key).data());
  return field.time_type.empty() ? Value(number) : Time{number, field.time_type};
}

}  // namespace headrace::dataset
