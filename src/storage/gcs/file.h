#pragma once

#include <memory>

#include "core/thread/once_map.h"
#include "storage/file_system.h"

namespace arrow::io {
class RandomAccessFile;
}

namespace headrace::storage {

class GcsClient;

/// Reads objects. A read takes one request. Before the first read of a small part of a large
/// object, Arrow sends three more, so its open files are kept. Thread-safe.
class GcsReader {
 public:
  explicit GcsReader(std::shared_ptr<GcsClient> client) : client_(std::move(client)) {}

  void read(const FileInfo& file, int64_t offset, std::span<std::byte> out) const;

 private:
  /// Arrow's file reads the generation of the object that it found when it was opened.
  using Opened = std::shared_ptr<std::shared_ptr<arrow::io::RandomAccessFile>>;

  [[nodiscard]] Opened open(const FileInfo& file) const;
  void read_within_whole(const FileInfo& file, int64_t offset, std::span<std::byte> out) const;

  std::shared_ptr<GcsClient> client_;
  OnceMap<Opened> opened_;
};

std::unique_ptr<File> open_gcs_file(std::shared_ptr<const GcsReader> reader, const FileInfo& info);

}  // namespace headrace::storage
