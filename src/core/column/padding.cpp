#include "core/column/padding.h"

#include <algorithm>
#include <cstring>

#include "core/column/scalar_value.h"

namespace headrace::inline core {
namespace {

void pad_column(Column& column, Field& field, double value, const BufferPool& pool) {
  int64_t width = 0;
  for (const auto cell : column.cells) width = std::max(width, std::ssize(cell));
  const std::vector<std::byte> number = stored_number(value, field, "pad");
  Column padded{.values = pool.allocate(width * std::ssize(column.cells)), .gaps = column.gaps};
  std::byte* row = padded.values.data();
  for (const auto cell : column.cells) {
    fill_with({std::ranges::copy(cell, row).out, row + width}, number);
    row += width;
  }
  column = std::move(padded);
  field.shape.insert(field.shape.begin(), width / std::max<int64_t>(field.row_bytes(), 1));
  field.kind = Kind::kArray;
}

}  // namespace

void fill_with(std::span<std::byte> bytes, std::span<const std::byte> value) {
  if (bytes.empty()) return;
  std::ranges::copy(value, bytes.begin());
  for (size_t done = value.size(); done < bytes.size(); done *= 2)
    std::memcpy(&bytes[done], bytes.data(), std::min(done, bytes.size() - done));
}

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
    fill_with(longer.as<std::byte>().subspan(values.size()), values.as<std::byte>().last(width));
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
