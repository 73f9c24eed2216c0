#include "storage/listing/folder_listing.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <memory>
#include <utility>

#include "core/host.h"
#include "core/thread/cancellation.h"
#include "core/thread/parallel_for.h"
#include "storage/local/file_descriptor.h"

namespace headrace::storage {
namespace {

/// Names tend to share a long start. The eight bytes after it settle most comparisons.
void sort_by_name(FolderListing& folder) {
  if (folder.starts.empty()) return;
  std::string_view shared = folder.name(0);
  for (int64_t i = 1; i < folder.size(); ++i) {
    shared = {shared.begin(), std::ranges::mismatch(shared, folder.name(i)).in1};
  }
  std::vector<std::pair<uint64_t, size_t>> keyed;
  keyed.reserve(folder.starts.size());
  for (int64_t i = 0; i < folder.size(); ++i) {
    const std::string_view rest = folder.name(i).substr(shared.size(), 8);
    uint64_t key = 0;
    for (size_t at = 0; at < rest.size(); ++at) {
      key |= uint64_t{static_cast<uint8_t>(rest[at])} << (56 - (8 * at));
    }
    keyed.emplace_back(key, folder.starts[i]);
  }
  std::ranges::sort(keyed, [&](const auto& a, const auto& b) {
    if (a.first != b.first) return a.first < b.first;
    return std::string_view(&folder.names[a.second]) < std::string_view(&folder.names[b.second]);
  });
  for (size_t i = 0; i < keyed.size(); ++i) folder.starts[i] = keyed[i].second;
}

/// The type of what an entry leads to. A broken link counts as a file, so that whoever wants the
/// file hears that it is missing.
unsigned followed_type(DIR* stream, const dirent& entry, const std::string& folder) {
  if (entry.d_type != DT_LNK && entry.d_type != DT_UNKNOWN) return entry.d_type;
  struct stat status{};
  if (fstatat(dirfd(stream), entry.d_name, &status, 0) == 0) return IFTODT(status.st_mode);
  if (errno == ENOENT || errno == ELOOP || errno == ENOTDIR) return DT_REG;
  fail_system_call("inspect", folder + '/' + entry.d_name);
}

struct FolderVisit {
  FolderListing listing;
  std::vector<std::pair<dev_t, ino_t>> lineage;  ///< The folders above; once read, this one too.
  std::vector<std::string> below;

  void read(const WantedName& wanted) {
    const std::string path = listing.path.empty() ? "/" : listing.path;
    const auto close_folder = [](DIR* open_folder) { closedir(open_folder); };
    const std::unique_ptr<DIR, decltype(close_folder)> stream(opendir(path.c_str()));
    struct stat status{};
    if (!stream || fstat(dirfd(stream.get()), &status) != 0) fail_system_call("list", path);
    const std::pair identity(status.st_dev, status.st_ino);
    if (std::ranges::find(lineage, identity) != lineage.end()) return;
    lineage.push_back(identity);
    while (true) {
      check_cancelled();
      errno = 0;
      const dirent* entry = readdir(stream.get());
      if (entry == nullptr) break;
      const std::string_view name = entry->d_name;
      if (name.starts_with('.')) continue;
      const unsigned type = followed_type(stream.get(), *entry, listing.path);
      if (type == DT_DIR) below.push_back(listing.path + '/' + entry->d_name);
      if (type == DT_REG && wanted(name)) listing.add(name);
    }
    if (errno != 0) fail_system_call("list", path);
    listing.names.shrink_to_fit();
    listing.starts.shrink_to_fit();
    sort_by_name(listing);
  }
};

std::vector<FolderListing> list_local_folders(const std::string& root, const WantedName& wanted) {
  std::vector<FolderListing> folders;
  std::vector<FolderVisit> level(1);
  if (root != "/") level.front().listing.path = root;
  const int threads = listing_threads();
  for (int depth = 0; !level.empty(); ++depth) {
    parallel_for(std::ssize(level), threads,
                 [&](int64_t i, int /*worker*/) { level[i].read(wanted); });
    std::vector<FolderVisit> next;
    for (FolderVisit& visit : level) {
      for (std::string& path : visit.below) {
        next.push_back({.listing = {.path = std::move(path)}, .lineage = visit.lineage});
      }
      if (depth == 1 || visit.listing.size() > 0) folders.push_back(std::move(visit.listing));
    }
    level = std::move(next);
  }
  return folders;
}

std::vector<FolderListing> list_remote_folders(const FileSystem& system, const std::string& root,
                                               const WantedName& wanted) {
  const auto visible = [&](const FileInfo& entry) {
    return entry.path.find("/.", root.size()) == std::string::npos;
  };
  std::map<std::string, FolderListing> by_path;
  for (const FileInfo& entry : system.list(root, /*recursive=*/false)) {
    if (entry.folder && visible(entry)) by_path.try_emplace(entry.path);
  }
  std::vector<FileInfo> files = system.list(root, /*recursive=*/true);
  std::ranges::sort(files, {}, &FileInfo::path);
  for (const FileInfo& file : files) {
    const size_t slash = file.path.rfind('/');
    const std::string_view name = std::string_view(file.path).substr(slash + 1);
    if (!visible(file) || !wanted(name)) continue;
    FolderListing& folder = by_path[file.path.substr(0, slash)];
    folder.add(name);
    folder.stamps.push_back({file.size, file.modified_ns});
  }
  std::vector<FolderListing> folders;
  for (auto& [path, folder] : by_path) folders.emplace_back(std::move(folder)).path = path;
  return folders;
}

}  // namespace

std::vector<FolderListing> list_folders(const FileSystem& system, const std::string& root,
                                        const WantedName& wanted) {
  return system.remote() ? list_remote_folders(system, root, wanted)
                         : list_local_folders(root, wanted);
}

int listing_threads() {
  return std::clamp(usable_cpus(), 4, 16);
}

}  // namespace headrace::storage
