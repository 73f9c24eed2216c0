#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "core/arithmetic.h"
#include "core/memory/buffer_pool.h"
#include "formats/io/decompressor.h"
#include "storage/listing/file_set.h"

namespace headrace::formats {

/// Reads a file's content, and decompresses it if needed. Calls throw DataError if the content ends
/// too early.
class ByteStream {
 public:
  ByteStream(std::shared_ptr<const storage::File> file, storage::FileInfo info,
             Compression compression, BufferPool pool = BufferPool(0));

  /// Detects the compression from the file's first bytes.
  ByteStream(const std::shared_ptr<const storage::File>& file, const storage::FileInfo& info)
      : ByteStream(file, info, compression_of(*file, info)) {}

  /// Opens a stream for reading forward through `wanted`. A remote file is prefetched. A compressed
  /// file is read from its start.
  static ByteStream through(const storage::FileSet& files, size_t index, Compression compression,
                            Range wanted, const BufferPool& pool);

  /// The maximum memory that a stream from `through` holds, apart from its longest `view`.
  static int64_t memory_bytes(const storage::FileSet& files, size_t index, Compression compression);

  static constexpr int64_t kBufferBytes = int64_t{1} << 20;

  [[nodiscard]] bool compressed() const { return decompressor_ != nullptr; }
  [[nodiscard]] const storage::FileInfo& info() const { return info_; }
  [[nodiscard]] int64_t position() const { return position_; }

  void read(std::span<std::byte> out);

  /// Returns how many bytes it has read, which is zero only at the end. It copies nothing that the
  /// file can put into `out` itself.
  int64_t read_at_most(std::span<std::byte> out);

  /// Reads the next bytes into the stream's own memory. They are valid until the next call.
  std::span<const std::byte> view(int64_t bytes);

  /// Fetches the next bytes with one request, for the calls that follow.
  void expect(int64_t bytes);

  void skip(int64_t bytes) { position_ += bytes; }

  /// A compressed stream only goes forward.
  void seek(int64_t position) { position_ = position; }

  /// Whether all content has been read. Reaching the end verifies a compression's checksum.
  [[nodiscard]] bool at_end() { return hold(1) == 0; }

  /// Works like `view`, but returns fewer bytes at the end of the content.
  std::span<const std::byte> view_at_most(int64_t bytes);

 private:
  /// Brings up to `bytes` from the position on into the buffer, and returns how many there are.
  int64_t hold(int64_t bytes);
  void require(int64_t got, int64_t wanted) const;

  std::shared_ptr<const storage::File> file_;
  storage::FileInfo info_;
  std::unique_ptr<Decompressor> decompressor_;
  BufferPool pool_;
  int64_t position_ = 0;
  Buffer buffer_;
  Range held_;
};

}  // namespace headrace::formats
