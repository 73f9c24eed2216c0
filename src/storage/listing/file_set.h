#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/fingerprint.h"
#include "storage/file_system.h"

namespace headrace::storage {

/// The files of one dataset.
struct FileSet {
  std::shared_ptr<const FileSystem> file_system;
  std::vector<FileInfo> files;
  std::string root;  ///< The deepest folder above them all, with a closing slash.

  FileSet(std::shared_ptr<const FileSystem> system, std::vector<FileInfo> members);

  [[nodiscard]] std::unique_ptr<File> open(size_t index) const {
    return file_system->open(files[index]);
  }

  /// Relative names, sizes and content marks: the same for a moved copy.
  [[nodiscard]] Fingerprint fingerprint() const;

  /// The host, full names, sizes and modification times, for indexes that travel with a plan. It is
  /// the same on a node that has exact copies of the files.
  [[nodiscard]] std::string stamp() const;

  /// For the host cache: different once any file is moved, changed or replaced.
  [[nodiscard]] std::string identity() const;

  /// The only file, or the root: what to call the dataset in messages.
  [[nodiscard]] std::string title() const;
};

/// Looks up a file that the user has not named, and that need not exist. A dead link counts as
/// absent.
std::optional<FileInfo> stat_guess(const FileSystem& system, const std::string& path);

/// Looks up each of `paths`, which are no globs. It asks a remote system for many at once.
std::vector<std::optional<FileInfo>> stat_files(const FileSystem& system,
                                                const std::vector<std::string>& paths,
                                                bool guessed = false);

/// Returns the files that an absolute glob matches, in no order. Unlike `find_files`, it passes
/// over only names that start with '.', as a shell does. Throws NotFoundError if there are none.
std::vector<FileInfo> expand_glob(const FileSystem& system, const std::string& glob);

/// Expands absolute files, folders and globs (`*`, `?`, `[a-z]`, and `**` for any depth) into
/// files sorted by path. Within folders and wildcards, names that start with '.' or '_' and
/// folder markers are passed over. Throws NotFoundError for a path that gives no file.
FileSet find_files(const std::vector<std::string>& paths, const StorageOptions& options = {});

}  // namespace headrace::storage
