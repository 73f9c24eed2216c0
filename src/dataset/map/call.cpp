#include "dataset/map/call.h"

#include <algorithm>
#include <numeric>

#include "core/column/cells.h"
#include "core/fail.h"
#include "core/thread/cancellation.h"

namespace headrace::dataset {
namespace {

Column row_of(const Column& column, const Field& field, int64_t row) {
  Column one = field.ragged()
                   ? Column{.cells = {column.cells[row]}}
                   : Column{column.values.slice(row * field.row_bytes(), field.row_bytes())};
  // A request's nulls are sorted by row.
  for (const MissingValue& gap : std::ranges::equal_range(column.gaps, row, {}, &MissingValue::row))
    one.gaps.push_back({0, gap.value});
  return one;
}

void require_cells(const Column& column, const Field& field, int64_t rows) {
  if (field.ragged() && std::ssize(column.cells) != rows) {
    fail<ArgumentError>("the function gave {} cells of column '{}' for {} rows",
                        column.cells.size(), field.name, rows);
  }
}

void call_for_row(const RowFunction& function, const Schema& output, const Batch& rows, int64_t row,
                  uint64_t seed, std::span<Column> out) {
  Batch one{rows.schema, {}, rows.ids.slice(row * 8, 8), 1, 1};
  for (size_t i = 0; i < rows.columns.size(); ++i)
    one.columns.push_back(row_of(rows.columns[i], (*rows.schema)[i], row));
  std::vector<Column> made(out.size());
  for (size_t i = 0; i < out.size(); ++i) {
    if (!output[i].ragged()) made[i] = row_of(out[i], output[i], row);
  }
  try {
    function(one, seed, made);
  } catch (const DataError& error) {
    for (Column& column : made) column.cells.assign(1, Cell());
    made.front().gaps = {{.damage = error.what()}};
  }
  for (size_t i = 0; i < out.size(); ++i) {
    require_cells(made[i], output[i], 1);
    if (output[i].ragged()) out[i].cells.push_back(made[i].cells.front());
    std::ranges::move(made[i].owners, std::back_inserter(out[i].owners));
    for (const MissingValue& gap : made[i].gaps)
      out[i].gaps.push_back({.row = row, .damage = gap.damage});
  }
}

/// A null in a request. Each row's cell is a list of these.
struct NullPlace {
  int64_t column;
  int64_t value;
};

Column nulls_by_row(std::span<const Column* const> inputs, int64_t rows, const BufferPool& pool) {
  std::vector<std::vector<NullPlace>> places(rows);
  for (int64_t column = 0; column < std::ssize(inputs); ++column) {
    for (const MissingValue& gap : inputs[column]->gaps)
      places[gap.row].push_back({column, gap.value});
  }
  CellWriter cells(pool);
  for (const std::vector<NullPlace>& own : places) {
    cells.append(std::as_bytes(std::span(own)));
    cells.close_cell();
  }
  Column column;
  cells.finish(column);
  return column;
}

void restore_nulls(const Column& nulls, std::span<Column> columns) {
  for (int64_t row = 0; row < std::ssize(nulls.cells); ++row) {
    for (size_t at = 0; at < nulls.cells[row].size(); at += sizeof(NullPlace)) {
      const auto place = load_unaligned<NullPlace>(&nulls.cells[row][at]);
      columns[place.column].gaps.push_back({row, place.value});
    }
  }
}

template <typename T>
Column column_of(std::span<const T> numbers, const BufferPool& pool) {
  const Buffer values = pool.allocate(static_cast<int64_t>(numbers.size_bytes()));
  std::ranges::copy(numbers, values.as<T>().begin());
  return {values};
}

}  // namespace

MapCall::MapCall(const MapSpec& spec)
    : input_(std::make_shared<const Schema>(spec.input)),
      request_(spec.input),
      reply_(spec.output),
      takes_nulls_(spec.takes_nulls) {
  request_.insert(request_.end(), 2, Field{.dtype = DType::kInt64});
  if (takes_nulls_) request_.push_back({.kind = Kind::kBytes});
  reply_.push_back({.kind = Kind::kString});
}

Buffer MapCall::make_request(std::span<const Column* const> inputs, std::span<const int64_t> ids,
                             std::span<const uint64_t> seeds, std::span<const int64_t> sent,
                             const BufferPool& pool) const {
  const Column id_column = column_of(ids, pool);
  const Column seed_column = column_of(seeds, pool);
  const Column nulls = takes_nulls_ ? nulls_by_row(inputs, std::ssize(ids), pool) : Column();
  std::vector<const Column*> columns(inputs.begin(), inputs.end());
  columns.insert(columns.end(), {&id_column, &seed_column, &nulls});
  return serialize_columns(request_, columns, sent, pool);
}

Buffer MapCall::answer(const BatchFunction& function, const Buffer& request,
                       const BufferPool& pool) const {
  auto [rows, columns] = view_columns(request_, request);
  if (takes_nulls_) restore_nulls(columns.back(), columns);
  const Buffer seeds = columns[input_->size() + 1].values;
  const Buffer ids = columns[input_->size()].values;
  columns.resize(input_->size());
  std::vector<Column> out(reply_.size());
  for (size_t i = 0; i < out.size(); ++i) {
    if (!reply_[i].ragged()) out[i].values = pool.allocate(rows * reply_[i].row_bytes());
  }
  function({input_, std::move(columns), ids, rows, rows}, seeds.as<const uint64_t>(),
           std::span(out).first(out.size() - 1));

  out.back().cells.resize(rows);
  std::vector<const Column*> results;
  for (size_t i = 0; i < out.size(); ++i) {
    require_cells(out[i], reply_[i], rows);
    for (const MissingValue& gap : out[i].gaps) {
      out.back().cells.at(gap.row) =
          cell_of(gap.damage.empty() ? std::string_view("it gave a null") : gap.damage);
    }
    results.push_back(&out[i]);
  }
  std::vector<int64_t> all(rows);
  std::iota(all.begin(), all.end(), 0);
  return serialize_columns(reply_, results, all, pool);
}

BatchFunction row_by_row(RowFunction function, Schema output) {
  return [function = std::move(function), output = std::move(output)](
             const Batch& rows, std::span<const uint64_t> seeds, std::span<Column> out) {
    for (int64_t row = 0; row < rows.rows; ++row) {
      check_cancelled();
      call_for_row(function, output, rows, row, seeds[row], out);
    }
  };
}

}  // namespace headrace::dataset
