#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "formats/parquet/decode/level_run.h"
#include "formats/parquet/decode/value_converter.h"
#include "headrace/batch.h"

namespace headrace::formats {

/// Makes rows from the levels and physical values of a column that has one value in each row.
class FlatBuilder {
 public:
  /// All arguments but `pool` must outlive the builder.
  FlatBuilder(const ParquetColumn& column, const Field& field, const std::string& path,
              BufferPool pool);

  /// Returns the best place to decode the values of `run` to, which starts at `first_row` of `out`.
  std::byte* room_for(const LevelRun& run, int64_t first_row, Column& out);

  /// Call this after `room_for`. The values are in that room, unless they are numbers.
  void write(const LevelRun& run, const PhysicalValues& values, int64_t first_row, Column& out);

 private:
  void write_numbers(const LevelRun& run, const std::byte* values, std::byte* rows);
  void write_cells(const LevelRun& run, const PhysicalValues& values, int64_t first_row,
                   Column& out) const;
  void list_nulls(const LevelRun& run, int64_t first_row, Column& out) const;

  const ParquetColumn& column_;
  const Field& field_;
  int64_t width_;
  BufferPool pool_;
  ValueConverter numbers_;

  /// The room for values that need converting or spreading, until they are written.
  Buffer staged_;
};

}  // namespace headrace::formats
