#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "core/arithmetic.h"
#include "headrace/schema.h"
#include "storage/file_system.h"

namespace headrace {

/// How one top-level column is stored.
struct ParquetColumn {
  Field field;
  int physical_type = 0;  ///< A parquet::Type.
  int type_length = 0;
  bool nullable = false;

  bool operator==(const ParquetColumn&) const = default;
};

/// Enough for nearly any page's header, and what Arrow first looks at for one.
inline constexpr int64_t kPageHeaderBytes = 16 * kKiB;

/// One column of one row group.
struct ParquetChunk {
  Range bytes;
  int64_t value_bytes = 0;       ///< Once decoded.
  int64_t reader_bytes = 0;      ///< An estimate of the pages and dictionary that a reader holds.
  int32_t dictionary_bytes = 0;  ///< As stored.
  int32_t page_bytes = 0;        ///< An estimate of a large data page, as stored.
  int codec = 0;                 ///< An arrow::Compression.
  uint8_t value_width = 4;       ///< See `Source::value_width`.
};

struct ParquetRowGroup {
  int64_t rows = 0;
  std::vector<ParquetChunk> chunks;  ///< One for each column; empty ones for unsupported columns.
};

/// The part of a footer that reading needs. Arrow's own takes twenty times the memory, which
/// counts with ten thousand files.
struct ParquetFooter {
  std::shared_ptr<const std::vector<ParquetColumn>> columns;
  std::vector<ParquetRowGroup> row_groups;  ///< None is empty.
  int64_t value_bytes = 0;                  ///< Of all leaves, supported or not.
  bool always_compressed = false;           ///< Old writers mislabel compressed pages.
};

/// Throws a DataError that names the file.
ParquetFooter read_parquet_footer(const File& file, const FileInfo& info);

}  // namespace headrace
