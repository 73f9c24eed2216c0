#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "storage/file_system.h"

namespace headrace::storage {

struct FileStamp {
  int64_t size = 0;
  int64_t modified_ns = 0;
  int64_t changed_ns = 0;  ///< See `FileInfo`. A plan does not store it.
};

/// The files that lie directly in one folder, sorted by name.
struct FolderListing {
  std::string path;               ///< Absolute, without a closing slash: empty for "/".
  std::string names;              ///< Each ends with a NUL.
  std::vector<size_t> starts;     ///< Of each file in `names`.
  std::vector<FileStamp> stamps;  ///< Only if remote, where they come with the names.

  [[nodiscard]] int64_t size() const { return std::ssize(starts); }
  [[nodiscard]] std::string_view name(int64_t index) const { return &names[starts[index]]; }

  void add(std::string_view name) {
    starts.push_back(names.size());
    names.append(name).push_back('\0');
  }
};

/// Called on several threads at once.
using WantedName = std::function<bool(std::string_view)>;

/// In no order: the folders that hold `wanted` files, from `root` down, and every folder directly
/// in `root`. Names that start with '.' are passed over. Local files are not inspected, so this is
/// many times faster than `FileSystem::list`; links are treated as they are there.
std::vector<FolderListing> list_folders(const FileSystem& system, const std::string& root,
                                        const WantedName& wanted);

/// How many threads should list or inspect local files. On a network mount they mostly wait.
int listing_threads();

}  // namespace headrace::storage
