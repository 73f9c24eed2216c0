#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "core/column/cells.h"
#include "headrace/buffer.h"

namespace headrace::formats {

/// Consecutive levels of one page. Here a "level" is one pair of Parquet's definition and
/// repetition levels, which stands for a value, a null or an empty list.
struct LevelRun {
  int64_t levels = 0;
  int64_t values = 0;                    ///< The levels that are neither null nor an empty list.
  const uint8_t* definitions = nullptr;  ///< Valid only if there are fewer values than levels.
  const uint8_t* repetitions = nullptr;  ///< Valid only for lists.
};

/// The values of a run, as a `ValueDecoder` gives them.
struct PhysicalValues {
  const std::byte* data = nullptr;  ///< Numbers may lie at any address.
  Buffer owner;                     ///< The memory that cells point into.
  bool is_utf8 = false;             ///< Whether they are texts that need no further check.
  Cell delimited;                   ///< See `ValueDecoder::delimited`.
};

/// Lists rows by whether they hold a value, a strip at a time. Nulls come at random, so a branch on
/// each row would often be mispredicted.
class RowFinder {
 public:
  static constexpr int64_t kStripRows = 256;

  RowFinder(const LevelRun& run, int value_level, bool present)
      : definitions_(run.definitions, run.levels), value_level_(value_level), present_(present) {}

  /// Returns the rows of the strip that starts at `first`, counted from there. They last until the
  /// next call.
  std::span<const uint8_t> in_strip(int64_t first);

 private:
  std::span<const uint8_t> definitions_;
  uint8_t value_level_;
  bool present_;
  std::array<uint8_t, kStripRows> rows_;
};

/// Copies a run's values, which may lie at any address, to their own rows, and puts `filler` in the
/// other rows.
template <typename T>
void spread_values(const LevelRun& run, int value_level, const std::byte* __restrict values,
                   T* __restrict rows, T filler) {
  RowFinder finder(run, value_level, /*present=*/true);
  for (int64_t first = 0; first < run.levels; first += RowFinder::kStripRows) {
    std::fill_n(rows + first, std::min(RowFinder::kStripRows, run.levels - first), filler);
#pragma GCC unroll 4
    for (const uint8_t row : finder.in_strip(first)) {
      rows[first + row] = load_unaligned<T>(values);
      values += sizeof(T);
    }
  }
}

}  // namespace headrace::formats
