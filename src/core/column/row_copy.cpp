#include "core/column/row_copy.h"

#include <algorithm>
#include <numeric>

#include "core/memory/fixed_copy.h"

namespace headrace::inline core {

Column allocate_column(const Field& field, int64_t rows, const BufferPool& pool) {
  return field.ragged() ? Column{} : Column{pool.allocate(rows * field.row_bytes())};
}

Column gather_rows(const Column& from, const Field& field, std::span<const int64_t> rows,
                   const BufferPool& pool) {
  Column to = allocate_column(field, std::ssize(rows), pool);
  if (field.ragged()) {
    for (const int64_t row : rows) to.cells.push_back(from.cells[row]);
    to.owners = from.owners;
  } else {
    const int64_t width = field.row_bytes();
    with_fixed_copy(width, [&](const auto& copy) {
      for (int64_t i = 0; i < std::ssize(rows); ++i)
        copy(to.values.data() + (i * width), from.values.data() + (rows[i] * width));
    });
  }
  for (const MissingValue& gap : from.gaps) {
    const auto place = std::ranges::lower_bound(rows, gap.row);
    if (place != rows.end() && *place == gap.row)
      to.gaps.emplace_back(gap).row = place - rows.begin();
  }
  return to;
}

void scatter_rows(const Column& from, const Field& field, std::span<const int64_t> rows,
                  Column& to) {
  if (field.ragged()) {
    for (size_t i = 0; i < rows.size(); ++i) to.cells[rows[i]] = from.cells[i];
    to.owners.insert(to.owners.end(), from.owners.begin(), from.owners.end());
  } else if (const int64_t width = field.row_bytes();
             rows.size() != 1 || from.values.data() != to.values.data() + (rows[0] * width)) {
    with_fixed_copy(width, [&](const auto& copy) {
      for (int64_t i = 0; i < std::ssize(rows); ++i)
        copy(to.values.data() + (rows[i] * width), from.values.data() + (i * width));
    });
  }
  for (const MissingValue& gap : from.gaps) to.gaps.emplace_back(gap).row = rows[gap.row];
}

void copy_cells(Column& column, const BufferPool& pool) {
  if (column.cells.empty()) return;
  int64_t bytes = 0;
  for (const auto cell : column.cells) bytes += std::ssize(cell);
  const Buffer copy = pool.allocate(bytes);
  std::byte* free = copy.data();
  for (auto& cell : column.cells) {
    std::ranges::copy(cell, free);
    cell = {free, cell.size()};
    free += cell.size();
  }
  column.owners = {copy};
}

std::vector<int64_t> consecutive(int64_t first, int64_t count) {
  std::vector<int64_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

}  // namespace headrace::inline core
