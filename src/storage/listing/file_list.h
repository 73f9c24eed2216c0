#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "storage/listing/file_set.h"
#include "storage/listing/folder_listing.h"

namespace headrace::storage {

/// The files that a reader found, in the order of their rows. A plan holds this list, so that it
/// opens the same files in every process, whatever has been added to their folders since.
struct FileList {
  std::vector<FolderListing> folders;  ///< None is empty. A folder can come more than once.

  /// Adds a file at the end. Either all files have a stamp, or none has.
  void add(std::string_view path, std::optional<FileStamp> stamp);

  [[nodiscard]] int64_t size() const;

  /// Calls `visit` for each file in turn.
  void for_each(
      const std::function<void(const std::string&, std::optional<FileStamp>)>& visit) const;

  /// Returns the deepest folder above all the files, with a closing slash.
  [[nodiscard]] std::string root() const;
};

using FileListPtr = std::shared_ptr<const FileList>;

/// If `pinned` is null, this calls `find`, and keeps what it found in `pinned`. Otherwise it looks
/// up the pinned files, and no others. It throws DataError if one is gone or has another size, and
/// NotFoundError if all are gone.
FileSet pin_files(FileListPtr& pinned, const StorageOptions& options,
                  const std::function<FileSet()>& find);

/// Returns the files of `current` that `earlier` lists too, or null if any of those is missing. The
/// earlier files may have moved together to another folder. The paths that are left out are added
/// to `others`.
FileListPtr restrict_files(const FileList& current, const FileList& earlier,
                           std::set<std::string>& others);

}  // namespace headrace::storage
