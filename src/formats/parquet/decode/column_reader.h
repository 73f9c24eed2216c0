#pragma once

#include <cstdint>
#include <memory>

#include "formats/parquet/decode/leaf_reader.h"
#include "headrace/batch.h"
#include "headrace/value.h"

namespace headrace::formats {

/// Gives one column of one row group, as rows of the dataset's field.
class ParquetColumnReader {
 public:
  virtual ~ParquetColumnReader() = default;

  /// Goes to the first row now, which the first `read` would otherwise do.
  virtual void seek() {}

  /// As `Scanner::next`. Throws a DataError that names file, column and row for damage.
  virtual void read(int64_t rows, Column& out) = 0;
};

// `field` outlives the reader, and `first_row` counts within the row group.

/// For a column with one value in each row.
std::unique_ptr<ParquetColumnReader> read_flat_column(ChunkInput input, const Field& field,
                                                      int64_t first_row);

/// For lists and tensors.
std::unique_ptr<ParquetColumnReader> read_list_column(ChunkInput input, const Field& field,
                                                      int64_t first_row);

/// Whether a reader must decode the rows before its first, to find where that starts.
bool reads_from_the_top(const ParquetColumn& column, const ParquetChunk& chunk, int64_t rows);

/// For a column that the file does not hold. `value`, if not null, outlives the reader.
std::unique_ptr<ParquetColumnReader> read_constant_column(const Field& field, const Value& value);

}  // namespace headrace::formats
