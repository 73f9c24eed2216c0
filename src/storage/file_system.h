#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "headrace/storage_options.h"

namespace headrace::storage {

/// A file or folder as it was when listed.
struct FileInfo {
  std::string path;  ///< Absolute, without a closing slash.
  int64_t size = 0;
  int64_t modified_ns = 0;
  bool folder = false;

  /// A local file's ctime. Unlike `modified_ns` it cannot be set, so it shows that a file was
  /// replaced. It also differs between copies, and after a chmod.
  int64_t changed_ns = 0;
};

/// An open file. Any number of threads may read it at once.
class File {
 public:
  virtual ~File() = default;

  /// Fills all of `out` or throws: there are no short reads. Throws DataError for a range past the
  /// listed size, and IoError if the file is no longer the one that was listed. A remote file
  /// detects a change only by its size.
  virtual void read(int64_t offset, std::span<std::byte> out) const = 0;
};

/// A file being written. It appears whole at `commit`, or never.
class FileWriter {
 public:
  virtual ~FileWriter() = default;
  virtual void write(std::span<const std::byte> bytes) = 0;
  virtual void commit() = 0;
};

/// A place that holds users' files, such as the local disk or S3. Thread-safe. Failures are
/// IoErrors that name the path.
class FileSystem {
 public:
  virtual ~FileSystem() = default;

  /// Returns nothing if the path does not exist.
  [[nodiscard]] virtual std::optional<FileInfo> stat(const std::string& path) const = 0;

  /// Lists a folder's files and folders, in no order. If `recursive` is set, it lists only files,
  /// at any depth.
  [[nodiscard]] virtual std::vector<FileInfo> list(const std::string& folder,
                                                   bool recursive) const = 0;

  [[nodiscard]] virtual std::unique_ptr<File> open(const FileInfo& file) const = 0;

  /// Also makes the parent folders of `path`, and replaces a file that is there.
  [[nodiscard]] virtual std::unique_ptr<FileWriter> create(const std::string& path) const = 0;

  /// Removes a file, if it exists.
  virtual void remove(const std::string& path) const = 0;

  /// The server that holds the files, without credentials. It is empty for this machine.
  [[nodiscard]] virtual std::string host() const { return {}; }

  /// Whether calls wait for a network, so that many should be in flight at once.
  [[nodiscard]] bool remote() const { return !host().empty(); }
};

/// Every `File::read` uses these to throw for a range past the file's end, and for a changed file.
void check_range(const FileInfo& file, int64_t offset, int64_t bytes);
[[noreturn]] void fail_changed(const FileInfo& file);

/// Reads all of an index, journal or manifest. Throws DataError if it is over `kMaxIndexBytes`.
std::string read_index_file(const File& file, const FileInfo& info);

/// Returns the file system that holds an absolute `path`.
std::shared_ptr<const FileSystem> file_system_for(const std::string& path,
                                                  const StorageOptions& options = {});

/// Returns the file system that holds all of `paths`. Throws ArgumentError if they mix stores.
std::shared_ptr<const FileSystem> file_system_for_all(const std::vector<std::string>& paths,
                                                      const StorageOptions& options);

/// Returns `path` as file systems take it: absolute, with `~` expanded and, unless it is a URL, no
/// closing slash. Throws ArgumentError for an unsupported address. The error does not quote the
/// address, which may hold credentials.
std::string absolute_path(const std::string& path);

/// Like `absolute_path`, but it also refuses a store that cannot be written.
std::string writable_path(const std::string& path);

/// Rewrites absolute paths as a plan should keep them, so that they name the same files later and
/// hold no secret. It may ask the store, and may add to `options`. A second call changes nothing.
void pin_paths(std::vector<std::string>& paths, StorageOptions& options);

}  // namespace headrace::storage
