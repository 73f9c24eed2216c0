#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "headrace/buffer.h"
#include "storage/local/file_descriptor.h"

namespace headrace::storage {

/// The first page of a cache entry's file. The content follows it.
struct EntryHeader {
  static constexpr int64_t kBytes = 4096;

  std::string key;
  std::string description;
  int64_t content_bytes = 0;

  /// Whether the content is known to be flushed to the disk. Until then the entry is trusted only
  /// as long as the machine has not rebooted, so nobody has to wait for a flush before using it.
  bool durable = false;

  /// Whether this Headrace can use the entry: it has our format version and its full length, and no
  /// crash can have lost part of it.
  bool usable = false;

  /// Returns nothing if Headrace did not write the file.
  static std::optional<EntryHeader> read(const FileDescriptor& file);
  void write(const FileDescriptor& file) const;
  static void mark_durable(const FileDescriptor& file);
};

/// One finished, immutable file of the host cache. Thread-safe.
class CacheEntry {
 public:
  CacheEntry(FileDescriptor file, int64_t bytes) : file_(std::move(file)), bytes_(bytes) {}

  [[nodiscard]] int64_t size() const { return bytes_; }
  [[nodiscard]] const FileDescriptor& file() const { return file_; }
  void read(int64_t offset, std::span<std::byte> out) const;

  /// Maps the content read-only. A write to it would crash, so the buffer must never reach a user.
  [[nodiscard]] Buffer map() const;

 private:
  FileDescriptor file_;
  int64_t bytes_;
};

/// Writes a cache entry, in a file that has no name yet. Thread-safe.
class CacheEntryWriter {
 public:
  /// `admit(bytes)` is called before the file grows to that size, and may throw NoSpaceError.
  CacheEntryWriter(FileDescriptor file, std::function<void(int64_t)> admit);

  /// Allocates disk space for the first `bytes` of content. Throws NoSpaceError.
  void reserve(int64_t bytes);

  /// Both call `reserve` for the space that they need.
  void write(int64_t offset, std::span<const std::byte> bytes);
  [[nodiscard]] Buffer map(int64_t bytes);

  [[nodiscard]] CacheEntry finish(const EntryHeader& header) &&;

 private:
  void grow_to(int64_t bytes);

  FileDescriptor file_;
  std::function<void(int64_t)> admit_;
  std::mutex mutex_;
  int64_t reserved_ = -1;
};

/// Writes an entry's content and returns its size.
using BuildEntry = std::function<int64_t(CacheEntryWriter&)>;

/// Builds an entry that lives only in this process's memory. Throws NoSpaceError if it grows past
/// `limit_bytes`.
CacheEntry build_in_memory(int64_t limit_bytes, const BuildEntry& build);

}  // namespace headrace::storage
