#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "core/column/cells.h"
#include "formats/io/byte_stream.h"

namespace headrace::formats {

/// Where the buffers of an IPC file are read from.
struct IpcInput {
  const storage::FileInfo* info = nullptr;
  Cell mapping;                               ///< The whole file, if it is mapped.
  std::shared_ptr<const storage::File> file;  ///< Null if it is mapped.
  const BufferPool* pool = nullptr;
};

/// One buffer of a record batch. Every access is checked, and throws IpcDamage if it is out of
/// bounds. Unless the file is mapped, only a window of the buffer is in memory while accesses go
/// forward. One that goes back loads all of it.
class IpcBuffer {
 public:
  static constexpr int64_t kWindowBytes = 64 * kKiB;

  /// Reads nothing yet. `stored` lies within the file, and is not compressed if that is mapped.
  void bind(const IpcInput& input, Range stored, Compression compression);

  /// The result is valid until the next call.
  const std::byte* at(int64_t offset, int64_t bytes) {
    if (offset < held_.begin || bytes < 0 || bytes > held_.end - offset) [[unlikely]]
      move_to(offset, bytes);
    return data_ + (offset - held_.begin);
  }

  template <typename T>
  T number(int64_t index) {
    return load_unaligned<T>(at(index * int64_t{sizeof(T)}, sizeof(T)));
  }

  bool bit(int64_t index) { return ((number<uint8_t>(index / 8) >> (index % 8)) & 1) != 0; }

  /// Its size once it is decompressed.
  int64_t size();

  /// From then on no access changes the object, so threads may share it.
  void load_all();

  /// Frees the window's memory.
  void release();

  /// Its bytes in the file, which are empty if there is nothing to read.
  [[nodiscard]] Range stored() const { return reader_ ? reader_->stored : Range(); }

  /// Reads through `file` from now on, which may prefetch.
  void read_through(std::shared_ptr<const storage::File> file) { reader_->file = std::move(file); }

 private:
  struct Reader {
    std::shared_ptr<const storage::File> file;
    const storage::FileInfo* info;
    BufferPool pool;
    Range stored;
    Compression compression;
    int64_t size = -1;  ///< Negative until it is known.
    std::unique_ptr<ByteStream> stream;

    [[nodiscard]] std::unique_ptr<ByteStream> open() const;
  };

  void move_to(int64_t offset, int64_t bytes);

  const std::byte* data_ = nullptr;
  Range held_;
  std::unique_ptr<Reader> reader_;  ///< Null once all of the buffer is held.
  Buffer whole_;
};

}  // namespace headrace::formats
