#include "formats/text/json_values.h"

#include <fmt/format.h>

#include "core/column/nested_writer.h"

namespace headrace::formats {
namespace {

using JsonValue = simdjson::dom::element;
using JsonType = simdjson::dom::element_type;

// Each of these is for a value that is known to have the type.
std::string_view string_in(JsonValue value) {
  return value.get_string().value_unsafe();
}
simdjson::dom::array items_in(JsonValue value) {
  return value.get_array().value_unsafe();
}
simdjson::dom::object members_in(JsonValue value) {
  return value.get_object().value_unsafe();
}

Looks look_of_json(JsonValue value) {
  switch (value.type()) {
    case JsonType::ARRAY:
      return looks::kList;
    case JsonType::OBJECT:
      return looks::kObject;
    case JsonType::INT64:
      return look_of_whole_number(value.get_int64().value_unsafe());
    case JsonType::UINT64:
      return looks::kLarge | looks::kInexact;
    case JsonType::DOUBLE:
      return looks::kFraction;
    case JsonType::BOOL:
      return looks::kBool;
    case JsonType::NULL_VALUE:
      return looks::kNull;
    default:
      return looks::kText;
  }
}

/// Estimates what `write_nested` writes. It notes a fraction within lists in `item_looks`.
int64_t nested_bytes(JsonValue value, Looks& item_looks) {
  if (value.is_string()) return 5 + std::ssize(string_in(value));
  int64_t bytes = value.is_number() ? 9 : 2;
  if (value.is_array()) {
    for (const JsonValue item : items_in(value)) {
      if (item.type() == JsonType::DOUBLE) item_looks |= looks::kFraction;
      bytes += nested_bytes(item, item_looks);
    }
  } else if (value.is_object()) {
    for (const auto [key, item] : members_in(value))
      bytes += 5 + std::ssize(key) + nested_bytes(item, item_looks);
  }
  return bytes;
}

void write_nested(JsonValue value, const JsonDocument& document, NestedWriter& writer) {
  switch (value.type()) {
    case JsonType::ARRAY:
      writer.begin_list();
      for (const JsonValue item : items_in(value)) write_nested(item, document, writer);
      writer.end();
      break;
    case JsonType::OBJECT:
      writer.begin_map();
      for (const auto [key, item] : members_in(value)) {
        writer.string(key);
        write_nested(item, document, writer);
      }
      writer.end();
      break;
    case JsonType::INT64:
      writer.integer(value.get_int64().value_unsafe());
      break;
    case JsonType::UINT64:
      writer.unsigned_integer(value.get_uint64().value_unsafe());
      break;
    case JsonType::DOUBLE:
      writer.number(document.fraction(value));
      break;
    case JsonType::STRING:
      writer.string(string_in(value));
      break;
    case JsonType::BOOL:
      writer.boolean(value.get_bool().value_unsafe());
      break;
    default:
      writer.null();
  }
}

void put_misfit(JsonValue value, ColumnBuilder& column) {
  column.put_gap(fmt::format("{} is no {}", printable(simdjson::minify(value).substr(0, 40)),
                             column.field().type_name()));
}

void put_json_scalar(JsonValue value, const JsonDocument& document, ColumnBuilder& column) {
  const bool time = !column.field().time_type.empty();
  if (value.is_string()) {
    CellParser().put(string_in(value), column);
  } else if (value.type() == JsonType::INT64) {
    put_whole_number(value.get_int64().value_unsafe(), column);
  } else if (value.type() == JsonType::UINT64) {
    put_whole_number(value.get_uint64().value_unsafe(), column);
  } else if (value.type() == JsonType::DOUBLE) {
    put_fraction(document.fraction(value), column);
  } else if (value.is_bool() && !time) {
    put_whole_number(int64_t{value.get_bool().value_unsafe() ? 1 : 0}, column);
  } else {
    put_misfit(value, column);
  }
}

/// Returns false if an item is not a `T`.
template <typename T>
bool append_numbers(simdjson::dom::array items, const JsonDocument& document, CellWriter& cells) {
  for (const JsonValue item : items) {
    T number{};
    if (item.get(number) != simdjson::SUCCESS) return false;
    if constexpr (std::is_same_v<T, double>) {
      if (item.type() == JsonType::DOUBLE) number = document.fraction(item);
    }
    std::memcpy(cells.extend(sizeof number), &number, sizeof number);
  }
  return true;
}

bool append_items(simdjson::dom::array items, const JsonDocument& document, ColumnBuilder& column) {
  CellWriter& cells = column.cells();
  if (lists_cells(column.field().kind)) {
    for (const JsonValue item : items) {
      if (!item.is_string()) return false;
      cells.append_item(cell_of(string_in(item)));
    }
    return true;
  }
  switch (column.field().dtype) {
    case DType::kBool:
      return append_numbers<bool>(items, document, cells);
    case DType::kInt64:
      return append_numbers<int64_t>(items, document, cells);
    case DType::kUInt64:
      return append_numbers<uint64_t>(items, document, cells);
    default:
      return append_numbers<double>(items, document, cells);
  }
}

}  // namespace

void survey_json_value(JsonValue value, ColumnSurvey& column) {
  ++column.values;
  column.bytes += nested_bytes(value, column.item_looks);
  if (value.is_string()) {
    if ((column.looks & looks::kText) == 0) column.looks |= look_of_time(string_in(value));
    return;
  }
  column.looks |= look_of_json(value);
  if (!value.is_array()) return;
  for (const JsonValue item : items_in(value)) {
    column.item_looks |= look_of_json(item);
    ++column.items;
  }
}

void put_json_value(JsonValue value, const JsonDocument& document, ColumnBuilder& column) {
  const Kind kind = column.field().kind;
  if (kind == Kind::kNested) {
    NestedWriter writer(column.cells());
    write_nested(value, document, writer);
    column.end_row();
  } else if (value.is_null()) {
    column.put_gap("");
  } else if (kind == Kind::kArray) {
    put_json_scalar(value, document, column);
  } else if (kind == Kind::kString || kind == Kind::kBytes) {
    if (value.is_string()) {
      column.cells().append(cell_of(string_in(value)));
    } else {
      column.cells().append(cell_of(document.text_of(value)));
    }
    column.end_row();
  } else if (value.is_array() && append_items(items_in(value), document, column)) {
    column.end_row();
  } else {
    put_misfit(value, column);
  }
}

}  // namespace headrace::formats
