#include "dataset/packing/packed_columns.h"

#include <algorithm>

#include "core/column/scalar_value.h"
#include "core/fail.h"
#include "dataset/ignored_label.h"

namespace headrace::dataset {
namespace {

void check_packed_list(const Schema& lists, const Field& list) {
  if (list.kind != Kind::kList || !list.shape.empty() || !list.time_type.empty()) {
    fail<ArgumentError>("pack needs lists of numbers, but column '{}' is {}{}", list.name,
                        list.type_name(),
                        list.kind == Kind::kString ? "; tokenize it first"
                        : list.kind == Kind::kArray && list.shape.size() == 1
                            ? fmt::format("; cast it to '{}[?]' first", name_of(list.dtype))
                            : "");
  }
  if (std::ranges::count(lists, list.name, &Field::name) > 1)
    fail<ArgumentError>("pack names '{}' twice", list.name);
  if (list.name == "position_ids" || list.name == "segment_ids")
    fail<ArgumentError>("pack makes column '{}' itself; leave it out, or rename it", list.name);
}

void check_filled_columns(const Schema& lists, const std::map<std::string, double>& values,
                          std::string_view option) {
  for (const auto& [name, value] : values) {
    if (std::ranges::count(lists, name, &Field::name) == 0)
      fail<ArgumentError>("{} has a value for column '{}', which is not packed", option, name);
  }
}

}  // namespace

size_t token_column(const Schema& lists) {
  const auto ids = std::ranges::find(lists, "input_ids", &Field::name);
  if (ids != lists.end()) return ids - lists.begin();
  return lists.size() > 1 && lists.front().name == "labels" ? 1 : 0;
}

std::vector<PackedColumn> packed_columns(const Schema& lists, int64_t length,
                                         const PackOptions& options) {
  check_filled_columns(lists, options.pads, "pad");
  check_filled_columns(lists, options.separators, "separator");
  const std::string& tokens = lists[token_column(lists)].name;
  std::optional<Value> separator = options.separator;
  if (options.separators.contains(tokens)) separator = options.separators.at(tokens);
  std::vector<PackedColumn> columns;
  for (const Field& list : lists) {
    check_packed_list(lists, list);
    const bool integers = list.dtype != DType::kBool && list.dtype < DType::kFloat16;
    const bool labels = integers && list.name == "labels";
    PackedColumn& column = columns.emplace_back(
        PackedColumn{.field = Field{.name = list.name,
                                    .dtype = integers ? DType::kInt64 : list.dtype,
                                    .shape = {length}},
                     .masks_first = labels});
    Value pad = labels ? kIgnoredLabel : (list.name == tokens ? options.pad : 0);
    if (options.pads.contains(list.name)) pad = options.pads.at(list.name);
    column.pad = stored_number(pad, column.field, "pack's pad");
    if (options.separators.contains(list.name)) {
      column.separator =
          stored_number(options.separators.at(list.name), column.field, "pack's separator");
    } else if (separator && (labels || list.name == tokens)) {
      column.separator = stored_number(*separator, column.field, "pack's separator");
      column.masks_separator = labels;
    } else if (separator || !options.separators.empty()) {
      fail<ArgumentError>(
          "a separator makes each column one item longer, so column '{0}' needs a value for it "
          "too; pass a dict, as in separator={{..., '{0}': 1}}",
          list.name);
    }
  }
  return columns;
}

}  // namespace headrace::dataset
