#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "storage/file_system.h"

namespace headrace::formats {

enum class Compression : uint8_t { kNone, kGzip, kZstd, kBzip2, kBrotli, kSnappy, kLz4 };

/// Detects gzip, zstd and bzip2 from the first bytes.
Compression compression_of(const storage::File& file, const storage::FileInfo& info);
Compression compression_of(std::span<const std::byte> content);

/// Reads a compressed file's content from its start.
class Decompressor {
 public:
  virtual ~Decompressor() = default;

  /// Returns the number of bytes read, which is short only at the end. Throws DataError for damaged
  /// data.
  virtual int64_t read(std::span<std::byte> out) = 0;
};

std::unique_ptr<Decompressor> decompress(std::shared_ptr<const storage::File> file,
                                         storage::FileInfo info, Compression compression);

/// Estimates the memory that a decompressor holds.
int64_t decompressor_bytes(Compression compression, int64_t file_bytes);

}  // namespace headrace::formats
