#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "storage/file_system.h"

namespace headrace {

/// A file's content from its start, inflated if the file is gzip.
class ByteStream {
 public:
  ByteStream(std::shared_ptr<const File> file, FileInfo info);
  ~ByteStream();
  ByteStream(const ByteStream&) = delete;
  ByteStream& operator=(const ByteStream&) = delete;

  static constexpr int64_t kBufferBytes = int64_t{1} << 20;

  [[nodiscard]] bool compressed() const { return inflater_ != nullptr; }

  /// Both throw DataError if the content ends first.
  void read(std::span<std::byte> out);
  void skip(int64_t bytes);

  /// Whether all content has been read. For gzip, reaching the end verifies the checksum.
  [[nodiscard]] bool at_end();

 private:
  struct Inflater;

  /// Returns the number of bytes, which is short only at the end of the content.
  size_t inflate_into(std::span<std::byte> out);

  std::shared_ptr<const File> file_;
  FileInfo info_;
  int64_t offset_ = 0;
  std::unique_ptr<Inflater> inflater_;
};

}  // namespace headrace
