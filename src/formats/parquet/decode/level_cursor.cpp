#include "formats/parquet/decode/level_cursor.h"

#include "core/column/cells.h"
#include "core/thread/cancellation.h"
#include "formats/parquet/decode/column_reader.h"

namespace headrace::formats {
namespace {

constexpr int64_t kRunLevels = 4096;

/// The last row up to `row` whose first level is known without decoding.
ItemOffset nearest_known_row(const ChunkInput& input, int64_t row) {
  if (!reads_from_the_top(input.column, input.chunk, input.group_rows))
    return {row, row * input.column.field.row_values()};
  if (!input.marks) return {};
  input.marks->rows.add({0, 0});
  return input.marks->rows.find(row).second;
}

}  // namespace

LevelCursor::LevelCursor(ChunkInput input, const Field& target, int64_t first_row)
    : input_(std::move(input)),
      target_(target),
      gives_cells_(target.kind != Kind::kArray && target.kind != Kind::kList),
      width_(gives_cells_ ? int64_t{sizeof(Cell)} : size_of(target.dtype)),
      numbers_(input_.column, target, input_.path, input_.pool),
      first_row_(first_row),
      place_(nearest_known_row(input_, first_row)),
      leaf_(input_, place_.offset),
      whole_rows_(place_) {}

LevelCursor::~LevelCursor() {
  if (input_.marks) input_.marks->rows.add(whole_rows_);
}

void LevelCursor::seek() {
  if (place_.index < first_row_) {
    leaf_.expect_skipping(!input_.remote);  // Going back for a page would cost a round trip.
    skip_rows();
    leaf_.expect_skipping(false);
    whole_rows_ = place_;
    if (input_.marks) input_.marks->rows.add(place_);
  }
  load();
}

/// Finding a row takes only the levels, so the values before it are not decoded.
void LevelCursor::skip_rows() {
  for (int64_t starts_left = first_row_ - place_.index + 1;;) {
    if (place_.offset >= input_.chunk.levels) fail_unmatched();
    run_ = read_levels();
    if (place_.offset == whole_rows_.offset && run_.repetitions[0] != 0) fail_unmatched();
    at_ = next_row_start(run_, 0);
    while (at_ < run_.levels && --starts_left > 0) at_ = next_row_start(run_, at_ + 1);
    place_.offset += at_;
    const int64_t skipped =
        run_.values == run_.levels
            ? at_
            : std::count(run_.definitions, run_.definitions + at_, column().value_level);
    leaf_.skip_values(skipped);
    if (at_ == run_.levels) continue;
    place_.index = first_row_;
    read_values(run_.values - skipped);
    return;
  }
}

int64_t LevelCursor::values_that_repeat(int16_t repetition) {
  if (!load()) return 0;
  const uint8_t* const levels = run_.repetitions;
  const bool all_defined = run_.values == run_.levels;
  int64_t end = at_;
  while (end < run_.levels && levels[end] == repetition &&
         (all_defined || run_.definitions[end] == column().value_level))
    ++end;
  return end - at_;
}

void LevelCursor::end_row() {
  if (repetition() != 0) fail_unmatched();
  ++place_.index;
  whole_rows_ = place_;
}

void LevelCursor::fail_unmatched() const {
  input_.fail_damaged(place_.offset, "its lists do not match its rows");
}

LevelRun LevelCursor::read_levels() {
  check_cancelled();
  return leaf_.read_levels(std::min(kRunLevels, input_.chunk.levels - place_.offset));
}

void LevelCursor::read_values(int64_t count) {
  if (values_.size() == 0) values_ = input_.pool.allocate(kRunLevels * width_);
  next_value_ = values_.data();
  if (count == 0) return;
  if (gives_cells_ || numbers_.as_stored()) {
    next_value_ = leaf_.read_values(count, values_.data()).data;
    return;
  }
  const int64_t width = decoded_value_bytes(input_.column.physical);
  const Buffer stored = input_.pool.allocate(kRunLevels * width);
  const PhysicalValues values = leaf_.read_values(count, stored.data());
  if (values.data != stored.data()) std::copy_n(values.data, count * width, stored.data());
  numbers_.convert(stored.data(), count, values_.data());
}

bool LevelCursor::load_run() {
  if (place_.offset >= input_.chunk.levels) return false;
  run_ = read_levels();
  at_ = 0;
  read_values(run_.values);
  return true;
}

bool reads_from_the_top(const ParquetColumn& column, const ParquetChunk& chunk, int64_t rows) {
  const int64_t values = column.field.row_values();
  return column.list_depth > 0 &&
         (column.field.ragged() || chunk.levels % values != 0 || chunk.levels / values != rows);
}

}  // namespace headrace::formats
