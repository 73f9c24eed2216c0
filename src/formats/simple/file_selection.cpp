#include "formats/simple/file_selection.h"

#include <algorithm>
#include <optional>

#include "core/fail.h"
#include "core/thread/cancellation.h"
#include "storage/listing/file_set.h"
#include "storage/listing/real_folders.h"

namespace headrace::formats {
namespace {

/// A local folder is listed without a look at each file, and so gives no sizes.
std::vector<storage::FileInfo> files_in_folder(const storage::FileSystem& system,
                                               const std::string& folder) {
  storage::FileList listed{
      storage::list_folders(system, folder, [](std::string_view /*name*/) { return true; })};
  std::vector<storage::FileInfo> files;
  listed.for_each([&](const std::string& path, std::optional<storage::FileStamp> stamp) {
    const storage::FileStamp known = stamp.value_or(storage::FileStamp{});
    files.push_back({path, known.size, known.modified_ns});
  });
  if (files.empty()) {
    fail<NotFoundError>(
        "the folder '{}' is empty: it holds no files, apart from any whose names start with '.'",
        folder);
  }
  return files;
}

void refuse_repeated_files(const storage::FileList& files, storage::RealFolders real) {
  std::vector<std::pair<std::string_view, std::string_view>> names;
  for (const storage::FolderListing& folder : files.folders) {
    const std::string_view path = real.of(folder.path);
    for (int64_t i = 0; i < folder.size(); ++i) names.emplace_back(folder.name(i), path);
  }
  std::ranges::sort(names);
  if (const auto twice = std::ranges::adjacent_find(names); twice != names.end()) {
    fail<ArgumentError>(
        "the paths name '{}/{}' twice, so it would come twice in each epoch. If that is meant, put "
        "the paths in a column, and call load_files()",
        twice->second, twice->first);
  }
}

}  // namespace

storage::FileListPtr select_files(const storage::FileSystem& system,
                                  const std::vector<std::string>& paths, const FileChoice& choose) {
  auto files = std::make_shared<storage::FileList>();
  const auto add = [&, remote = system.remote()](const storage::FileInfo& file) {
    const storage::FileStamp stamp{file.size, file.modified_ns};
    files->add(file.path, remote ? std::optional(stamp) : std::nullopt);
  };
  const std::vector<std::optional<storage::FileInfo>> infos = storage::stat_files(system, paths);
  for (size_t i = 0; i < paths.size(); ++i) {
    check_cancelled();
    const std::optional<storage::FileInfo>& info = infos[i];
    if (info && !info->folder) {
      add(*info);
      continue;
    }
    std::vector<storage::FileInfo> found =
        info ? files_in_folder(system, paths[i]) : storage::expand_glob(system, paths[i]);
    std::ranges::sort(found, {}, &storage::FileInfo::path);
    for (const storage::FileInfo& file : found) {
      if (choose(paths[i], file.path)) add(file);
    }
  }
  if (paths.size() > 1) refuse_repeated_files(*files, {paths, system.remote()});
  return files;
}

std::shared_ptr<const storage::FileSystem> file_system_of(const storage::FileList& files,
                                                          const StorageOptions& options) {
  const std::string root = files.root();
  auto system = storage::file_system_for(files.folders.front().path + '/', options);
  if (!system->remote() && !system->stat(root)) fail<NotFoundError>("'{}' does not exist", root);
  return system;
}

}  // namespace headrace::formats
