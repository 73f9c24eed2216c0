#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>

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
};

/// Moves a run's values from the start of `rows` to their own rows, and puts `filler` in the rest.
template <typename T>
void spread_values(const LevelRun& run, int value_level, T* rows, T filler) {
  const uint8_t* const definitions = run.definitions;
  int64_t row = run.levels;
  for (int64_t values = run.values; values < row;) {
    const bool present = definitions[--row] == value_level;
    values -= present ? 1 : 0;
    // Nulls come at random, so a branch on them would often be mispredicted.
    if constexpr (std::is_integral_v<T>) {
      rows[row] = filler ^ ((rows[values] ^ filler) & (T{0} - static_cast<T>(present)));
    } else {
      const std::array<const T*, 2> choices = {&filler, rows + values};
      rows[row] = *choices[present ? 1 : 0];
    }
  }
}

}  // namespace headrace::formats
