#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/thread/fork_guard.h"
#include "storage/local/file_descriptor.h"

namespace headrace::storage {

/// A name that one holder on the host has at a time: a locked file, removed on release. A killed
/// holder's claim is free at once, and its file goes with the next to take it.
class FileLock {
 public:
  /// Nothing while another holds it.
  static std::optional<FileLock> try_take(const std::string& path);

  /// Waits for it, and says after a while that it is `waiting_for` something, unless that is empty.
  static FileLock take(const std::string& path, const std::string& waiting_for);

  FileLock(FileLock&& other) noexcept = default;
  FileLock& operator=(FileLock&&) = delete;
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock();

  /// A number that others can see while the claim is held.
  void publish(int64_t number) const;
  static int64_t published(const std::string& path);

 private:
  explicit FileLock(FileDescriptor file) : file_(std::move(file)) {}

  FileDescriptor file_;
  ForkGuard guard_;
};

/// Whether the name that `file` was opened by still leads to it.
bool still_linked(const FileDescriptor& file);

}  // namespace headrace::storage
