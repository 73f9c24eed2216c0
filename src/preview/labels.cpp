#include "preview/labels.h"

#include <fmt/format.h>

#include <cmath>

#include "core/column/cells.h"
#include "core/column/scalar_value.h"
#include "core/fingerprint.h"
#include "headrace/nested.h"

namespace headrace::preview {
namespace {

Label label_for_text(Cell text) {
  return {std::string(text_of(text)), static_cast<int64_t>(hash_bytes(text) >> 44)};
}

Label label_for_number(const dataset::Node& node, Exact value) {
  if (std::abs(value) < 0x1p63L && value == std::floor(value))
    return label_for_class(node, static_cast<int64_t>(value));
  return {fmt::format("{:.4g}", static_cast<double>(value))};
}

}  // namespace

Label label_for_class(const dataset::Node& node, int64_t number) {
  const auto covers = [&](const auto& names) {
    return names && number >= 0 && number < std::ssize(*names);
  };
  if (covers(node.vocabulary)) {
    const Value& value = (*node.vocabulary)[number];
    const auto* const text = std::get_if<std::string>(&value);
    return {text != nullptr ? *text : to_string(value), number, true};
  }
  if (covers(node.lineage.classes)) return {(*node.lineage.classes)[number], number, true};
  return {std::to_string(number), number};
}

std::vector<Label> read_labels(const dataset::Node& node, const Column& column) {
  const Field& field = node.field;
  std::vector<Label> labels;
  const auto add_numbers = [&](Cell numbers, DType dtype) {
    for (size_t at = 0; at < numbers.size(); at += size_of(dtype))
      labels.push_back(label_for_number(node, load_exact(numbers.data() + at, dtype)));
  };
  if (field.kind == Kind::kArray) {
    add_numbers({column.values.data(), static_cast<size_t>(field.row_bytes())}, field.dtype);
    return labels;
  }
  const Cell cell = column.cells.front();
  if (field.kind == Kind::kString) return {label_for_text(cell)};
  if (field.kind == Kind::kList) add_numbers(cell, field.dtype);
  if (field.kind == Kind::kStringList)
    for_each_item(cell, [&](Cell item) { labels.push_back(label_for_text(item)); });
  for (NestedReader reader(cell); field.kind == Kind::kNested && !reader.at_end();) {
    using enum NestedToken::Type;
    const NestedToken token = reader.next();
    if (token.type == kMap) return {};
    if (token.type == kNull) labels.emplace_back();
    if (token.type == kString) labels.push_back(label_for_text(token.bytes));
    if (token.type == kArray) add_numbers(token.bytes, token.array.dtype);
    if (token.type == kFloat) labels.push_back(label_for_number(node, token.number));
    if (token.type == kBool || token.type == kInt || token.type == kUInt)
      labels.push_back(label_for_class(node, token.integer));
  }
  return labels;
}

}  // namespace headrace::preview
