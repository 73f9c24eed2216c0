#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/thread/fork_guard.h"
#include "storage/local/file_descriptor.h"

namespace headrace::storage {

/// An exclusive lock among the processes of a host: a file under `flock`, which is removed on
/// release. If its holder is killed, the lock is free at once, and the next holder removes the
/// file.
class FileLock {
 public:
  /// Returns nothing while the lock has another holder.
  static std::optional<FileLock> try_take(const std::string& path);

  /// Waits for the lock. After a while it prints "waiting for <waiting_for>", unless that is empty.
  static FileLock take(const std::string& path, const std::string& waiting_for);

  FileLock(FileLock&& other) noexcept = default;
  FileLock& operator=(FileLock&&) = delete;
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock();

  /// Stores a number that other processes can read with `published` while the lock is held.
  void publish(int64_t number) const;
  static int64_t published(const std::string& path);

 private:
  explicit FileLock(FileDescriptor file) : file_(std::move(file)) {}

  FileDescriptor file_;
  ForkGuard guard_;
};

/// Whether the path by which `file` was opened still leads to it.
bool still_linked(const FileDescriptor& file);

}  // namespace headrace::storage
