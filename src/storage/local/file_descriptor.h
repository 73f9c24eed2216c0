#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "headrace/buffer.h"
#include "headrace/error.h"

namespace headrace::storage {

/// A disk, a quota or the host cache has no room.
class NoSpaceError : public BudgetError {
 public:
  using BudgetError::BudgetError;
};

/// Throws the error that fits `errno`, as "cannot <action> '<path>': <reason>".
[[noreturn]] void fail_system_call(std::string_view action, std::string_view path);

/// An open local file, with the name to use for it in errors. Reads and writes are thread-safe.
class FileDescriptor {
 public:
  FileDescriptor(int number, std::string name) : number_(number), name_(std::move(name)) {}
  FileDescriptor(FileDescriptor&& other) noexcept;
  FileDescriptor& operator=(FileDescriptor&& other) noexcept;
  FileDescriptor(const FileDescriptor&) = delete;
  FileDescriptor& operator=(const FileDescriptor&) = delete;
  ~FileDescriptor();

  /// If `flags` creates the file, only its owner can access it.
  static FileDescriptor open(const std::string& path, int flags);

  /// Returns nothing where `open` would throw.
  static std::optional<FileDescriptor> try_open(const std::string& path, int flags);

  /// Makes a file without a name in `folder`. It vanishes with its last descriptor.
  static FileDescriptor unnamed(const std::string& folder);

  [[nodiscard]] int number() const { return number_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] int64_t size() const;

  /// Both transfer every byte, or throw.
  void read(int64_t offset, std::span<std::byte> out) const;
  void write(int64_t offset, std::span<const std::byte> bytes) const;

  /// Allocates disk space for the first `bytes`, so that a full disk is an error now and not a
  /// SIGBUS later.
  void allocate(int64_t bytes) const;
  void truncate(int64_t bytes) const;

  /// Maps the first `bytes`, on huge pages where the file system has them.
  [[nodiscard]] Buffer map(int64_t bytes, bool writable) const;

  /// Keeps the file from children that are forked from now on, which would otherwise hold its lock
  /// and its space after this process has ended.
  void withhold_from_children();

  /// These use `flock`. The lock ends with the descriptor, so also when the process is killed.
  [[nodiscard]] bool try_lock(bool exclusive) const;
  void lock(bool exclusive) const;

 private:
  int number_;
  std::string name_;
  bool withheld_ = false;
};

template <typename T>
std::span<std::byte> bytes_of(T& value) {
  return std::as_writable_bytes(std::span(&value, 1));
}

/// Makes a folder with `mode`, and those above it with `parents_mode`.
void make_folders(const std::string& path, unsigned mode, unsigned parents_mode = 0777);

struct DiskSpace {
  int64_t total_bytes;
  int64_t free_bytes;

  /// The space that optional files may take. They leave the last part of a disk free for the user's
  /// checkpoints.
  [[nodiscard]] int64_t spare_bytes() const;
};
DiskSpace disk_space(const std::string& folder);

}  // namespace headrace::storage
