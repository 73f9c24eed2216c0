#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "core/column/cells.h"
#include "core/column/dtype_dispatch.h"
#include "headrace/value.h"

// A category's key is its text, or the eight little-endian bytes of its integer.
namespace headrace::dataset {

/// Throws an ArgumentError, which names `verb`, unless the field holds texts or integers.
void require_categories(std::string_view verb, const Field& field);

std::string key_of(const Value& value, const Field& field);
Value value_of(std::string_view key, const Field& field);

/// Lets a hash table of strings be asked with a view.
struct KeyHash {
  using is_transparent = void;  // NOLINT(readability-identifier-naming)
  size_t operator()(std::string_view key) const { return std::hash<std::string_view>()(key); }
};

/// Calls `visit(row, key)` for all values in order, and `end_row()` after each row.
template <typename Visit, typename EndRow>
void for_each_key(const Column& column, const Field& field, int64_t rows, const Visit& visit,
                  const EndRow& end_row) {
  if (field.kind != Kind::kArray && field.kind != Kind::kList) {
    const bool lists = lists_cells(field.kind);
    const std::span cells = column.cells;
    for (int64_t row = 0; row < rows; ++row) {
      const auto visit_cell = [&](Cell cell) { visit(row, text_of(cell)); };
      lists ? for_each_item(cells[row], visit_cell) : visit_cell(cells[row]);
      end_row();
    }
    return;
  }
  const int64_t width = field.row_bytes();
  with_type(field.dtype, [&]<typename T>() {
    if constexpr (std::is_integral_v<T>) {
      for (int64_t row = 0; row < rows; ++row) {
        const Cell numbers =
            field.ragged() ? column.cells[row] : Cell(column.values.data() + (row * width), width);
        for (size_t at = 0; at < numbers.size(); at += sizeof(T)) {
          // NOLINTNEXTLINE(bugprone-signed-char-misuse): int8 holds numbers, not characters.
          const auto number = static_cast<int64_t>(load_unaligned<T>(&numbers[at]));
          visit(row, text_of(std::as_bytes(std::span(&number, 1))));
        }
        end_row();
      }
    }
  });
}

}  // namespace headrace::dataset
