#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "core/memory/buffer_pool.h"
#include "formats/parquet/decode/page_offsets.h"
#include "formats/parquet/footer.h"

namespace headrace::formats {

/// A column chunk to read. Everything that it refers to must outlive the reader.
struct ChunkInput {
  std::shared_ptr<const storage::File> file;
  const std::string& path;
  const ParquetColumn& column;
  const ParquetChunk& chunk;
  bool always_compressed;
  int64_t group_rows;
  int64_t group_start;                     ///< The row group's first row in its file, for errors.
  std::shared_ptr<PageOffsetCache> marks;  ///< Null for a read of the whole chunk.
  BufferPool pool;

  [[noreturn]] void fail_damaged(int64_t level, std::string_view how) const;
};

/// Decodes a column chunk into levels and physical values, a page at a time. Here a "level" is one
/// pair of Parquet's definition and repetition levels, which stands for a value, a null or an empty
/// list.
class LeafReader {
 public:
  /// `input` must outlive the reader.
  static std::unique_ptr<LeafReader> open(const ChunkInput& input, int64_t first_level);

  /// The size of one value that `read` writes. Byte strings are written as `Cell`s.
  static int64_t value_bytes(Physical physical);

  virtual ~LeafReader() = default;

  /// Moves to the first level now. Otherwise the first `read` does that.
  virtual void seek() = 0;

  struct Run {
    int64_t levels = 0;
    int64_t values = 0;                    ///< The levels that are neither null nor an empty list.
    const int16_t* definitions = nullptr;  ///< Valid only if there are fewer values than levels.
    const int16_t* repetitions = nullptr;  ///< Valid only for lists.
  };

  /// Reads from 1 to `max_count` levels, and stops at the end of a page. What the result points to
  /// is valid until the next call. Throws DataError for damaged data.
  virtual Run read(int64_t max_count, std::byte* values) = 0;
};

}  // namespace headrace::formats
