#pragma once

#include <cstdint>

#include "core/limits.h"
#include "formats/parquet/decode/chunk_input.h"
#include "formats/parquet/decode/page_header.h"

namespace headrace::formats {

/// A page that has been found, and perhaps not read.
struct PagePlace {
  PageHeader header;
  int64_t offset = 0;  ///< Of its header, in the file.

  [[nodiscard]] int64_t end() const { return offset + header.header_bytes + header.stored_bytes; }
};

/// Reads the headers and contents of a column chunk's pages. Between calls it holds little memory,
/// so all columns of a scanner take their stored bytes through the same few buffers. Damage throws
/// a parquet::ParquetException.
class PageReader {
 public:
  /// `input` must outlive the reader.
  explicit PageReader(const ChunkInput& input) : input_(input) {}

  PagePlace find(int64_t offset);

  /// Verifies the page's checksum, if it has one, and decompresses at least `wanted_bytes` of it.
  Buffer read(const PagePlace& page, int64_t wanted_bytes = kMaxRowBytes);

 private:
  /// Makes `held_` cover `bytes`. If that takes a read, it goes `ahead` bytes further.
  void hold(Range bytes, int64_t ahead);
  [[nodiscard]] Cell held_from(int64_t offset) const;

  const ChunkInput& input_;
  Buffer buffer_;
  Range held_;
};

}  // namespace headrace::formats
