#include "core/column/padding.h"

#include <algorithm>
#include <cstring>

#include "core/column/scalar_value.h"

namespace headrace::inline core {
namespace {

/// Fills `bytes` with copies of their first `width`.
void repeat_start(std::span<std::byte> bytes, size_t width) {
  for (size_t done = width; done < bytes.size(); done *= 2)
    std::memcpy(&bytes[done], bytes.data(), std::min(done, bytes.size() - done));
}

void pad_column(Column& column, Field& field, double value, const BufferPool& pool) {
  int64_t width = 0;
  for (const auto cell : column.cells) width = std::max(width, std::ssize(cell));
  const std::vector<std::byte> number = stored_number(value, field, "pad");
  Column padded{.values = pool.allocate(width * std::ssize(column.cells)), .gaps = column.gaps};
  std::byte* row = padded.values.data();
  for (const auto cell : column.cells) {
    const std::span rest(std::ranges::copy(cell, row).out, row + width);
    if (!rest.empty()) std::ranges::copy(number, rest.begin());
    repeat_start(rest, number.size());
    row += width;
  }
  column = std::move(padded);
  field.shape.insert(field.shape.begin(), width / std::max<int64_t>(field.row_bytes(), 1));
  field.kind = Kind::kArray;
}

}  // namespace

void pad_to_longest(Batch& batch, const BufferPool& pool) {
  std::shared_ptr<Schema> schema;
  for (size_t i = 0; i < batch.columns.size(); ++i) {
    const Field& field = (*batch.schema)[i];
    if (!field.pad_value || field.kind != Kind::kList) continue;
    if (!schema) schema = std::make_shared<Schema>(*batch.schema);
    pad_column(batch.columns[i], (*schema)[i], *field.pad_value, pool);
  }
  if (schema) batch.schema = std::move(schema);
}

void repeat_last_row(Batch& batch, int64_t rows, const BufferPool& pool) {
  const auto extend = [&](Buffer& values) {
    const int64_t width = values.size() / batch.rows;
    if (width == 0) return;
    const Buffer longer = pool.allocate(width * rows);
    std::ranges::copy(values.as<std::byte>(), longer.data());
    repeat_start(longer.as<std::byte>().subspan(values.size() - width), width);
    values = longer;
  };
  extend(batch.ids);
  extend(batch.sources);
  for (Column& column : batch.columns) {
    extend(column.values);
    if (!column.cells.empty()) column.cells.resize(rows, std::span(column.cells.back()));
  }
  batch.added_rows += rows - batch.rows;
  batch.rows = rows;
}

}  // namespace headrace::inline core
