#include "formats/parquet/decode/flat_builder.h"

#include <algorithm>
#include <utility>

#include "formats/parquet/decode/value_decoder.h"
#include "formats/values/text_parsing.h"

namespace headrace::formats {

FlatBuilder::FlatBuilder(const ParquetColumn& column, const Field& field, const std::string& path,
                         BufferPool pool)
    : column_(column),
      field_(field),
      width_(size_of(field.dtype)),
      pool_(std::move(pool)),
      numbers_(column, field, path, pool_) {}

std::byte* FlatBuilder::room_for(const LevelRun& run, int64_t first_row, Column& out) {
  const bool nulls = run.values < run.levels;
  if (field_.ragged()) {
    out.cells.resize(first_row + run.levels);
    if (!nulls) return reinterpret_cast<std::byte*>(out.cells.data() + first_row);
  } else if (!nulls && numbers_.as_stored()) {
    return out.values.data() + (first_row * width_);
  }
  staged_ = pool_.allocate(run.values * decoded_value_bytes(column_.physical));
  return staged_.data();
}

void FlatBuilder::write(const LevelRun& run, const PhysicalValues& values, int64_t first_row,
                        Column& out) {
  if (field_.ragged()) {
    write_cells(run, values, first_row, out);
  } else {
    write_numbers(run, values.data, out.values.data() + (first_row * width_));
  }
  staged_ = {};
  if (run.values < run.levels) list_nulls(run, first_row, out);
}

void FlatBuilder::write_numbers(const LevelRun& run, const std::byte* values, std::byte* rows) {
  const bool nulls = run.values < run.levels;
  Buffer converted;
  if (!numbers_.as_stored()) {
    if (values != staged_.data()) std::copy_n(values, staged_.size(), staged_.data());
    if (nulls) converted = pool_.allocate(run.values * width_);
    std::byte* const to = nulls ? converted.data() : rows;
    numbers_.convert(staged_.data(), run.values, to);
    values = to;
  }
  if (!nulls) {
    if (values != rows) std::copy_n(values, run.values * width_, rows);
    return;
  }
  const auto spread = [&]<typename T>(T zero) {
    spread_values(run, column_.value_level, values, reinterpret_cast<T*>(rows), zero);
  };
  switch (width_) {
    case 1:
      return spread(uint8_t{0});
    case 2:
      return spread(uint16_t{0});
    case 4:
      return spread(uint32_t{0});
    default:
      return spread(uint64_t{0});
  }
}

void FlatBuilder::write_cells(const LevelRun& run, const PhysicalValues& values, int64_t first_row,
                              Column& out) const {
  Cell* const cells = out.cells.data() + first_row;
  const std::span present(reinterpret_cast<const Cell*>(values.data), run.values);
  const auto is_text = [](Cell cell) { return is_utf8(text_of(cell)); };
  const bool valid = field_.kind == Kind::kBytes || values.is_utf8 ||
                     (values.delimited.empty() ? std::ranges::all_of(present, is_text)
                                               : is_text(values.delimited));
  if (run.values < run.levels)
    spread_values(run, column_.value_level, values.data, cells, cell_of(""));
  out.owners.push_back(values.owner);
  for (int64_t row = 0; !valid && row < run.levels; ++row) {
    if (is_text(cells[row])) continue;
    cells[row] = cells[row].first(0);
    out.gaps.push_back({.row = first_row + row, .damage = kNotUtf8});
  }
}

void FlatBuilder::list_nulls(const LevelRun& run, int64_t first_row, Column& out) const {
  if (out.gaps.empty()) out.gaps.reserve(run.levels - run.values);
  RowFinder nulls(run, column_.value_level, /*present=*/false);
  for (int64_t first = 0; first < run.levels; first += RowFinder::kStripRows) {
    for (const uint8_t row : nulls.in_strip(first)) out.gaps.emplace_back(first_row + first + row);
  }
}

}  // namespace headrace::formats
