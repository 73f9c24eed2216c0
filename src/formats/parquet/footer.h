#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <vector>

#include "core/arithmetic.h"
#include "formats/parquet/schema.h"
#include "storage/file_system.h"

namespace headrace::formats {

/// Enough for nearly any page's header.
inline constexpr int64_t kPageHeaderBytes = 16 * kKiB;

/// One leaf of one row group.
struct ParquetChunk {
  Range bytes;
  int64_t levels = 0;  ///< Its values, nulls and empty lists.

  /// The bounds of its values as stored, if they are signed integers and the footer has them.
  int64_t min_value = std::numeric_limits<int64_t>::min();
  int64_t max_value = std::numeric_limits<int64_t>::max();

  int64_t value_bytes = 0;       ///< Once decoded.
  int64_t reader_bytes = 0;      ///< An estimate of the pages and dictionary that a reader holds.
  int32_t dictionary_bytes = 0;  ///< As stored.
  int32_t page_bytes = 0;        ///< An estimate of a large data page, as stored.
  int codec = 0;                 ///< An arrow::Compression.
  uint8_t value_width = 4;       ///< See `Source::value_width`.
  bool may_have_nulls = true;
};
HEADRACE_FIELDS(ParquetChunk, bytes, levels, min_value, max_value, value_bytes, reader_bytes,
                dictionary_bytes, page_bytes, codec, value_width, may_have_nulls)

struct ParquetRowGroup {
  int64_t rows = 0;
  std::vector<ParquetChunk> chunks;  ///< By leaf; empty ones for unsupported columns.
};
HEADRACE_FIELDS(ParquetRowGroup, rows, chunks)

/// The part of a footer that reading needs. Arrow's own takes twenty times the memory, which
/// counts with ten thousand files.
struct ParquetFooter {
  std::shared_ptr<const std::vector<ParquetColumn>> columns;
  std::vector<ParquetRowGroup> row_groups;  ///< None is empty.
  int64_t value_bytes = 0;                  ///< Of all leaves, supported or not.
  bool always_compressed = false;           ///< Old writers mislabel compressed pages.
};

class TableSchema;

/// Throws a DataError that names the file. With `table`, the columns get the names that it has.
ParquetFooter read_parquet_footer(const storage::File& file, const storage::FileInfo& info,
                                  bool nested, const TableSchema* table = nullptr, int threads = 1);

}  // namespace headrace::formats
