#include "formats/parquet/decode/level_cursor.h"

#include "core/column/cells.h"
#include "core/thread/cancellation.h"
#include "formats/parquet/decode/column_reader.h"

namespace headrace::formats {

LevelCursor::LevelCursor(ChunkInput input, const Field& target, int64_t first_row)
    : input_(std::move(input)),
      target_(target),
      gives_cells_(target.kind != Kind::kArray && target.kind != Kind::kList),
      width_(gives_cells_ ? int64_t{sizeof(Cell)} : size_of(target.dtype)),
      numbers_(input_.column, target, input_.path, input_.pool),
      first_row_(first_row) {
  if (!reads_from_the_top(input_.column, input_.chunk, input_.group_rows)) {
    place_ = {first_row, first_row * input_.column.field.row_values()};
  } else if (input_.marks) {
    input_.marks->rows.add({0, 0});
    place_ = input_.marks->rows.find(first_row).second;
  }
  whole_rows_ = place_;
  leaf_ = LeafReader::open(input_, place_.offset);
}

LevelCursor::~LevelCursor() {
  if (input_.marks) input_.marks->rows.add(whole_rows_);
}

void LevelCursor::seek() {
  leaf_->seek();
  if (place_.index >= first_row_) return;
  while (place_.index < first_row_) {
    read_row([](const std::byte* /*values*/, int64_t /*count*/) {}, [](int16_t /*level*/) {});
  }
  if (input_.marks) input_.marks->rows.add(place_);
}

int64_t LevelCursor::values_that_repeat(int16_t repetition) {
  if (!load()) return 0;
  const int16_t* const levels = run_.repetitions;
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

bool LevelCursor::load_run() {
  constexpr int64_t kRunLevels = 4096;
  if (place_.offset >= input_.chunk.levels) return false;
  check_cancelled();
  const bool direct = gives_cells_ || numbers_.as_stored();
  if (values_.size() == 0) values_ = input_.pool.allocate(kRunLevels * width_);
  const int64_t stored_bytes = kRunLevels * LeafReader::value_bytes(input_.column.physical);
  const Buffer stored = direct ? values_ : input_.pool.allocate(stored_bytes);
  run_ = leaf_->read(std::min(kRunLevels, input_.chunk.levels - place_.offset), stored.data());
  if (input_.column.typeless && run_.values > 0) {
    input_.fail_damaged(place_.offset, "a column of nulls holds a value");
  }
  if (!direct && run_.values > 0) numbers_.convert(stored.data(), run_.values, values_.data());
  at_ = 0;
  next_value_ = values_.data();
  return true;
}

bool reads_from_the_top(const ParquetColumn& column, const ParquetChunk& chunk, int64_t rows) {
  const int64_t values = column.field.row_values();
  return column.list_depth > 0 &&
         (column.field.ragged() || chunk.levels % values != 0 || chunk.levels / values != rows);
}

}  // namespace headrace::formats
