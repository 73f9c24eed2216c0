#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/arithmetic.h"
#include "formats/text/record_splitter.h"
#include "formats/text/text_stream.h"

namespace headrace::formats {

inline constexpr int64_t kMaxRecordBytes = 128 * kMiB;

/// Consecutive records, and the memory that holds them. At least 64 bytes can be read after each.
struct TextChunk {
  std::vector<TextRecord> records;
  Buffer text;
};

/// Reads on through the records of one file.
class RecordReader {
 public:
  static constexpr int64_t kChunkBytes = 256 * kKiB;

  /// `stream` must be at `start`, which lies between two records.
  RecordReader(TextStream stream, const Framing& framing, TextPlace start, BufferPool pool);

  /// Replaces `chunk` by the next records: at least one unless the file ends, and at most `most`.
  /// Throws DataError for a record over the limit, and for JSON that is cut short.
  void read(int64_t most, TextChunk& chunk);

  // The next three are for looking at a file's start, before its framing is known.

  /// Returns the next text: at least half a chunk, and so many lines unless they take over 4 MiB.
  std::string_view peek(int64_t lines = 0);
  void skip_bytes(size_t bytes) { splitter_.skip(bytes); }
  void set_framing(const Framing& framing);

  /// Whether the file ends with what `peek` gave.
  [[nodiscard]] bool holds_the_end() const { return ended_; }

  [[nodiscard]] TextPlace place() const { return splitter_.place(); }
  [[nodiscard]] const std::string& path() const { return stream_.path(); }

  /// Estimates the most memory that reading and parsing these records again takes.
  [[nodiscard]] int64_t memory_bytes() const {
    return (2 * peak_bytes_) + (4 * std::max(kChunkBytes, longest_bytes_));
  }

 private:
  void refill();
  void check_end();

  TextStream stream_;
  Framing framing_;
  BufferPool pool_;
  Buffer text_;
  RecordSplitter splitter_;
  bool ended_ = false;
  bool closed_ = false;  ///< Whether the bracket at the end of a JSON array has been passed.
  int64_t peak_bytes_ = kChunkBytes;
  int64_t longest_bytes_ = 0;
  int64_t wasted_bytes_ = 0;
};

}  // namespace headrace::formats
