#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include "formats/parquet/decode/leaf_reader.h"
#include "formats/parquet/decode/value_converter.h"

namespace headrace::formats {

/// Goes through the levels and values of one leaf, row by row. Values are given in the dtype of
/// `target`, or as `Cell`s, and are valid until the next call.
class LevelCursor {
 public:
  /// `target` must outlive the cursor.
  LevelCursor(ChunkInput input, const Field& target, int64_t first_row);
  LevelCursor(const LevelCursor&) = delete;
  LevelCursor& operator=(const LevelCursor&) = delete;
  ~LevelCursor();

  [[nodiscard]] const ParquetColumn& column() const { return input_.column; }
  [[nodiscard]] const Field& target() const { return target_; }

  /// Moves to the first row, unless that has been done.
  void seek();

  /// Reads a row of lists. It calls `values` for each run of values, and `absent` for each
  /// definition level that has no value.
  template <typename Values, typename Absent>
  void read_row(const Values& values, const Absent& absent) {
    if (!load() || run_.repetitions[at_] != 0) fail_unmatched();
    for (int64_t own = 1; load() && (own == 1 || run_.repetitions[at_] != 0); own = 0) {
      const int64_t end = next_row_start(run_, at_ + own);
      while (at_ < end) {
        const int64_t count = defined_before(end);
        values(take_values(count), count);
        if (at_ == end) break;
        absent(run_.definitions[at_]);
        skip_level();
      }
    }
    end_row();
  }

  // The calls below read a row piece by piece.

  /// The next level's repetition, or 0 at the chunk's end.
  int16_t repetition() { return column().list_depth > 0 && load() ? run_.repetitions[at_] : 0; }

  /// The next level's definition. Throws DataError unless its repetition is `expected`.
  int16_t definition(int16_t expected) {
    if (!load() || repetition() != expected) fail_unmatched();
    return run_.values == run_.levels ? column().value_level : run_.definitions[at_];
  }

  /// How many of the next levels are values with this repetition, as far as they are loaded.
  int64_t values_that_repeat(int16_t repetition);

  /// Moves past levels that are all values.
  const std::byte* take_values(int64_t count) {
    at_ += count;
    place_.offset += count;
    return std::exchange(next_value_, next_value_ + (count * width_));
  }

  /// Moves past a level that has no value.
  void skip_level() {
    ++at_;
    ++place_.offset;
  }

  void end_row();

  [[noreturn]] void fail_unmatched() const;

 private:
  /// Reads the next run if the current one is used up. Returns whether there is another level.
  bool load() { return at_ < run_.levels || load_run(); }
  bool load_run();
  LevelRun read_levels();
  void read_values(int64_t count);
  void skip_rows();

  /// The index of the first level from `from` on that starts a row, or else the run's end.
  static int64_t next_row_start(const LevelRun& run, int64_t from) {
    const void* const found = std::memchr(run.repetitions + from, 0, run.levels - from);
    return found != nullptr ? static_cast<const uint8_t*>(found) - run.repetitions : run.levels;
  }

  /// How many of the levels from here to `end` are values, up to the first that is not.
  [[nodiscard]] int64_t defined_before(int64_t end) const {
    int64_t stop = run_.values == run_.levels ? end : at_;
    while (stop < end && run_.definitions[stop] == column().value_level) ++stop;
    return stop - at_;
  }

  ChunkInput input_;
  const Field& target_;
  bool gives_cells_;
  int64_t width_;
  ValueConverter numbers_;
  int64_t first_row_;
  ItemOffset place_;  ///< The next row, and the next level.
  LeafReader leaf_;
  ItemOffset whole_rows_;  ///< The value of `place_` after the last row that was read to its end.
  LevelRun run_;
  Buffer values_;
  int64_t at_ = 0;  ///< The index of the next level in `run_`.
  const std::byte* next_value_ = nullptr;
};

}  // namespace headrace::formats
