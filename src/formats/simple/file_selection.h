#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "storage/file_system.h"
#include "storage/listing/file_list.h"

namespace headrace::formats {

/// Says whether to take a `file` that was found by expanding the folder or glob `given`.
using FileChoice = std::function<bool(std::string_view given, std::string_view file)>;

/// Expands absolute files, folders and globs, in the order given. The files of one folder or glob
/// are sorted by path. Names that start with '.' are passed over there, but those that start with
/// '_' are not: cameras name photos so. The list is empty if `choose` refuses all.
storage::FileListPtr select_files(const storage::FileSystem& system,
                                  const std::vector<std::string>& paths, const FileChoice& choose);

/// Returns the file system that holds the pinned `files`. Throws NotFoundError if they are local,
/// and this machine lacks their folder.
std::shared_ptr<const storage::FileSystem> file_system_of(const storage::FileList& files,
                                                          const StorageOptions& options);

}  // namespace headrace::formats
