#include "dataset/map/serialized_batch.h"

#include <algorithm>

#include "core/arithmetic.h"

// The number of rows, then each column: its values, or its cells' lengths and then the cells.
namespace headrace::dataset {
namespace {

constexpr int64_t kAlignment = 64;
constexpr int64_t kLengthBytes = sizeof(int64_t);

}  // namespace

Buffer serialize_columns(const Schema& schema, std::span<const Column* const> columns,
                         std::span<const int64_t> rows, const BufferPool& pool) {
  std::vector<int64_t> starts = {kAlignment};
  for (size_t i = 0; i < schema.size(); ++i) {
    int64_t bytes = std::ssize(rows) * (schema[i].ragged() ? kLengthBytes : schema[i].row_bytes());
    for (const int64_t row : rows.first(schema[i].ragged() ? rows.size() : 0)) {
      bytes += std::ssize(columns[i]->cells[row]);
    }
    starts.push_back(round_up(starts.back() + bytes, kAlignment));
  }
  Buffer message = pool.allocate(starts.back());
  std::fill_n(message.data(), kAlignment, std::byte{0});
  message.as<int64_t>()[0] = std::ssize(rows);
  for (size_t i = 0; i < schema.size(); ++i) {
    std::byte* to = message.data() + starts[i];
    if (schema[i].ragged()) {
      auto* length = reinterpret_cast<int64_t*>(to);
      to += std::ssize(rows) * kLengthBytes;
      for (const int64_t row : rows) {
        *length++ = std::ssize(columns[i]->cells[row]);
        to = std::ranges::copy(columns[i]->cells[row], to).out;
      }
    } else {
      const int64_t width = schema[i].row_bytes();
      for (const int64_t row : rows)
        to = std::copy_n(columns[i]->values.data() + (row * width), width, to);
    }
    std::fill(to, message.data() + starts[i + 1], std::byte{0});
  }
  return message;
}

ColumnViews view_columns(const Schema& schema, const Buffer& bytes) {
  ColumnViews views{bytes.as<int64_t>()[0]};
  int64_t at = kAlignment;
  for (const Field& field : schema) {
    Column& column = views.columns.emplace_back();
    const Buffer start =
        bytes.slice(at, views.rows * (field.ragged() ? kLengthBytes : field.row_bytes()));
    at += start.size();
    if (field.ragged()) {
      column.owners = {bytes};
      for (const int64_t length : start.as<int64_t>()) {
        column.cells.emplace_back(bytes.data() + at, length);
        at += length;
      }
    } else {
      column.values = start;
    }
    at = round_up(at, kAlignment);
  }
  return views;
}

}  // namespace headrace::dataset
