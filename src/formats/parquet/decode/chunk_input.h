#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "core/memory/buffer_pool.h"
#include "formats/parquet/decode/page_offsets.h"
#include "formats/parquet/decode/shared_pages.h"
#include "formats/parquet/footer.h"

namespace headrace::formats {

/// A column chunk to read. Everything that it refers to must outlive the reader.
struct ChunkInput {
  std::shared_ptr<const storage::File> file;
  const std::string& path;
  const ParquetColumn& column;
  const Field& field;  ///< The dataset's column that the chunk is a part of.
  const ParquetChunk& chunk;
  bool always_compressed;
  bool remote;
  int64_t group_rows;
  int64_t group_start;                     ///< The row group's first row in its file, for errors.
  std::shared_ptr<PageOffsetCache> marks;  ///< Null for a read of the whole chunk.
  std::shared_ptr<SharedPages> shared;     ///< Null if sharing would cost more than it saves.
  BufferPool pool;

  [[noreturn]] void fail_damaged(int64_t level, std::string_view how) const;
};

}  // namespace headrace::formats
