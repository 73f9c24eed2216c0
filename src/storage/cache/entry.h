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

/// The first page of an entry's file. Its content follows.
struct EntryHeader {
  static constexpr int64_t kBytes = 4096;

  std::string key;
  std::string description;
  int64_t content_bytes = 0;

  /// Whether the content is known to be on the disk. Until then it is trusted only while the
  /// machine stays up, so that nobody has to wait for the disk before using a new entry.
  bool durable = false;

  /// Whether this Headrace can use the entry: it has our format version, its whole length, and
  /// cannot have been lost in a crash.
  bool usable = false;

  /// Nothing if Headrace did not write the file.
  static std::optional<EntryHeader> read(const FileDescriptor& file);
  void write(const FileDescriptor& file) const;
  static void mark_durable(const FileDescriptor& file);
};

/// Finished, immutable content. Thread-safe.
class CacheEntry {
 public:
  CacheEntry(FileDescriptor file, int64_t bytes) : file_(std::move(file)), bytes_(bytes) {}

  [[nodiscard]] int64_t size() const { return bytes_; }
  [[nodiscard]] const FileDescriptor& file() const { return file_; }
  void read(int64_t offset, std::span<std::byte> out) const;

  /// Read-only: writing to it crashes, so it must never reach a user.
  [[nodiscard]] Buffer map() const;

 private:
  FileDescriptor file_;
  int64_t bytes_;
};

/// Content being written, in a file that has no name yet. Thread-safe.
class CacheEntryWriter {
 public:
  /// `admit(bytes)` is asked before the file grows to that size, and may throw NoSpaceError.
  CacheEntryWriter(FileDescriptor file, std::function<void(int64_t)> admit);

  /// Makes sure of room for the first `bytes`. Throws NoSpaceError.
  void reserve(int64_t bytes);

  /// Both reserve what they need.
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

/// An entry in this process's memory alone. Throws NoSpaceError past `limit_bytes`.
CacheEntry build_in_memory(int64_t limit_bytes, const BuildEntry& build);

}  // namespace headrace::storage
