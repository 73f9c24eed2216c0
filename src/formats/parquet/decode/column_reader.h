#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "formats/dictionary.h"
#include "formats/parquet/decode/chunk_input.h"
#include "headrace/batch.h"
#include "headrace/value.h"

namespace headrace::formats {

/// Reads one column of one row group, as rows of the dataset's field.
class ParquetColumnReader {
 public:
  virtual ~ParquetColumnReader() = default;

  /// Moves to the first row now. Otherwise the first `read` does that.
  virtual void seek() {}

  /// Works like `Scanner::next`. For damaged data it throws a DataError that names file, column and
  /// row.
  virtual void read(int64_t rows, Column& out) = 0;

  /// Works like `Scanner::next_encoded`.
  virtual void read_encoded(int64_t rows, Column& out, DictionaryColumn& /*encoded*/) {
    read(rows, out);
  }
};

// In the functions below, `first_row` counts within the row group.

/// Reads a column with one value in each row.
std::unique_ptr<ParquetColumnReader> read_flat_column(const ChunkInput& input, int64_t first_row);

/// Reads a column of lists or tensors.
std::unique_ptr<ParquetColumnReader> read_list_column(const ChunkInput& input, int64_t first_row);

/// Reads a column of `Kind::kNested` from the chunk of each of its `leaves`.
std::unique_ptr<ParquetColumnReader> read_nested_column(const ParquetColumn& column,
                                                        std::vector<ChunkInput> inputs,
                                                        int64_t first_row);

/// Whether a reader must decode all earlier rows of the chunk to find where its first row starts.
bool reads_from_the_top(const ParquetColumn& column, const ParquetChunk& chunk, int64_t rows);

/// Reads a column that the file does not hold: every row has `value`. `field` must outlive the
/// reader, and so must `value` unless it is null.
std::unique_ptr<ParquetColumnReader> read_constant_column(const Field& field, const Value& value);

}  // namespace headrace::formats
