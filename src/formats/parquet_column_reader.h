#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "core/buffer_pool.h"
#include "formats/parquet_footer.h"
#include "headrace/batch.h"

namespace headrace {

class PageMarks;

/// Decodes one column chunk, a page at a time.
class ParquetColumnReader {
 public:
  /// What to read. All that it refers to outlives the reader.
  struct Input {
    std::shared_ptr<const File> file;
    const std::string& path;
    const ParquetColumn& column;
    const ParquetChunk& chunk;
    bool always_compressed;
    int64_t group_rows;
    int64_t group_start;               ///< The row group's first row in its file, for errors.
    int64_t first_row;                 ///< Within the row group.
    std::shared_ptr<PageMarks> marks;  ///< Null for a read of the whole chunk.
    BufferPool pool;                   ///< For pages.
  };

  static std::unique_ptr<ParquetColumnReader> open(Input input);

  virtual ~ParquetColumnReader() = default;

  /// Goes to the first row now, which the first `read` would otherwise do.
  virtual void seek() = 0;

  /// As `Scanner::next`. Throws a DataError that names file, column and row for a null or damage.
  virtual void read(int64_t rows, Column& out) = 0;
};

std::shared_ptr<PageMarks> make_page_marks();

}  // namespace headrace
