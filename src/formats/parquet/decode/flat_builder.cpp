#include "formats/parquet/decode/flat_builder.h"

#include <algorithm>
#include <array>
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
  if (field_.ragged()) {
    out.cells.resize(first_row + run.levels);
    return reinterpret_cast<std::byte*>(out.cells.data() + first_row);
  }
  if (numbers_.as_stored()) return out.values.data() + (first_row * width_);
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
  if (run.values < run.levels) list_nulls(run, first_row, out);
}

void FlatBuilder::write_numbers(const LevelRun& run, const std::byte* values, std::byte* rows) {
  std::byte* const room = numbers_.as_stored() ? rows : staged_.data();
  if (values != room) std::copy_n(values, run.values * decoded_value_bytes(column_.physical), room);
  if (!numbers_.as_stored()) numbers_.convert(std::exchange(staged_, {}).data(), run.values, rows);
  const auto spread = [&]<typename T>(T zero) {
    spread_values(run, column_.value_level, reinterpret_cast<T*>(rows), zero);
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
  const bool valid =
      field_.kind == Kind::kBytes || values.is_utf8 ||
      std::all_of(cells, cells + run.values, [](Cell cell) { return is_utf8(text_of(cell)); });
  spread_values(run, column_.value_level, cells, cell_of(""));
  out.owners.push_back(values.owner);
  for (int64_t row = 0; !valid && row < run.levels; ++row) {
    if (is_utf8(text_of(cells[row]))) continue;
    cells[row] = cells[row].first(0);
    out.gaps.push_back({.row = first_row + row, .damage = kNotUtf8});
  }
}

void FlatBuilder::list_nulls(const LevelRun& run, int64_t first_row, Column& out) const {
  constexpr int64_t kStripRows = 256;
  std::array<int64_t, kStripRows> nulls;
  if (out.gaps.empty()) out.gaps.reserve(run.levels - run.values);
  for (int64_t row = 0; row < run.levels;) {
    size_t count = 0;
    for (const int64_t end = std::min(run.levels, row + kStripRows); row < end; ++row) {
      nulls[count] = first_row + row;
      count += run.definitions[row] != column_.value_level ? 1 : 0;
    }
    for (const int64_t null : std::span(nulls).first(count)) out.gaps.emplace_back(null);
  }
}

}  // namespace headrace::formats
