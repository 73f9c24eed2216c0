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

/// A column chunk to read. All that it refers to outlives the reader.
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

/// Decodes a column chunk into levels and values as they are stored, a page at a time.
class LeafReader {
 public:
  /// `input` outlives the leaf.
  static std::unique_ptr<LeafReader> open(const ChunkInput& input, int64_t first_level);

  /// The size of a value that `read` gives. Byte strings come as `Cell`s.
  static int64_t value_bytes(Physical physical);

  virtual ~LeafReader() = default;

  /// Goes to the first level now, which the first `read` would otherwise do.
  virtual void seek() = 0;

  struct Run {
    int64_t levels = 0;
    int64_t values = 0;                    ///< The levels that are no null or empty list.
    const int16_t* definitions = nullptr;  ///< Only if there are fewer values than levels.
    const int16_t* repetitions = nullptr;  ///< Only for lists.
  };

  /// Reads at least one level, and at most up to the end of the page. What it points to is valid
  /// until the next call. Damage is a DataError.
  virtual Run read(int64_t most, std::byte* values) = 0;
};

}  // namespace headrace::formats
