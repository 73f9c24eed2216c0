#pragma once

#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "core/column/cells.h"
#include "formats/values/text_parsing.h"
#include "headrace/printable.h"

namespace headrace::formats {

/// Fills a column one row at a time, like an Arrow builder, for formats that store rows. Each call
/// that adds a value or a missing value ends its row. A row that is written through `cells` must be
/// ended with `end_row`.
class ColumnBuilder {
 public:
  /// `field` must outlive the builder.
  ColumnBuilder(const Field& field, const BufferPool& pool) : field_(field), cells_(pool) {}

  /// The rows go to `out` until `finish`.
  void start(Column& out) {
    out_ = &out;
    row_ = 0;
  }

  [[nodiscard]] const Field& field() const { return field_; }

  /// The writer of the current row of a ragged column.
  CellWriter& cells() { return cells_; }

  void end_row() {
    if (field_.ragged()) cells_.close_cell();
    ++row_;
  }

  /// Adds a value that is already in the column's representation. One of the wrong size, or a
  /// string that is not UTF-8, is recorded as damaged.
  void put(Cell value) {
    const auto size = std::ssize(value);
    if (field_.kind == Kind::kString && !is_utf8(text_of(value))) {
      put_gap(kNotUtf8);
    } else if (field_.ragged()) {
      cells_.append(value);
      end_row();
    } else if (size == field_.row_bytes()) {
      std::memcpy(out_->values.data() + (row_ * size), value.data(), size);
      end_row();
    } else {
      put_gap("its " + std::to_string(size) + " bytes are no " + field_.type_name());
    }
  }

  /// Adds a row of a scalar column whose dtype has the size of `T`.
  template <typename T>
  void put_number(T value) {
    std::memcpy(out_->values.data() + (row_++ * sizeof value), &value, sizeof value);
  }

  template <typename T>
  void append_parsed(std::string_view text) {
    if (const auto number = parse_number<T>(text)) {
      put(std::as_bytes(std::span(&*number, 1)));
    } else {
      put_gap("'" + printable(text.substr(0, 40)) + "' is no " + field_.type_name());
    }
  }

  /// Adds a missing value. `damage` says why the row is bad, and is empty for a null.
  void put_gap(std::string damage) {
    if (field_.ragged()) {
      cells_.empty_open_cell();
    } else {
      std::memset(out_->values.data() + (row_ * field_.row_bytes()), 0, field_.row_bytes());
    }
    out_->gaps.push_back({.row = row_, .damage = std::move(damage)});
    end_row();
  }

  void finish() {
    if (field_.ragged()) cells_.finish(*out_);
  }

 private:
  const Field& field_;
  Column* out_ = nullptr;
  CellWriter cells_;
  int64_t row_ = 0;
};

/// Fills some columns for one tile of rows after another. A scanner keeps it, since each tile then
/// starts with the room that the last one's cells needed.
class TileBuilder {
 public:
  /// `schema` must outlive the builder.
  TileBuilder(const Schema& schema, std::span<const int> columns, const BufferPool& pool) {
    builders_.reserve(columns.size());
    for (const int column : columns) builders_.emplace_back(schema[column], pool);
  }

  std::span<ColumnBuilder> start(std::span<Column> out) {
    for (size_t i = 0; i < builders_.size(); ++i) builders_[i].start(out[i]);
    return builders_;
  }

  void finish() {
    for (ColumnBuilder& builder : builders_) builder.finish();
  }

 private:
  std::vector<ColumnBuilder> builders_;
};

}  // namespace headrace::formats
