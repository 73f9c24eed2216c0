#include "storage/listing/file_list.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "core/fail.h"
#include "storage/hub/path.h"

namespace headrace::storage {
namespace {

FileSet look_up_again(const FileList& list, const StorageOptions& options) {
  constexpr int64_t kSecond = 1'000'000'000;
  std::vector<std::string> paths;
  std::vector<FileStamp> stamps;
  list.for_each([&](const std::string& path, std::optional<FileStamp> stamp) {
    paths.push_back(path);
    stamps.push_back(stamp.value_or(FileStamp{}));
  });
  const auto system = file_system_for_all(paths, options);
  const std::vector<std::optional<FileInfo>> found = stat_files(*system, paths);
  if (std::ranges::count(found, false, &std::optional<FileInfo>::has_value) == std::ssize(found))
    fail<NotFoundError>("'{}' does not exist", paths.front());
  std::vector<FileInfo> files;
  for (size_t i = 0; i < paths.size(); ++i) {
    const std::optional<FileInfo>& now = found[i];
    if (!now || now->folder || now->size != stamps[i].size) {
      fail<DataError>(
          "the files of '{}' have changed since the dataset was made: '{}' {}; make it again",
          paths.size() == 1 ? paths[i] : list.root(), paths[i],
          now ? "has another size" : "is gone");
    }
    FileInfo& file = files.emplace_back(*now);
    // An object store gives a file's time more exactly in a listing than when it is asked for one.
    if (system->remote() && file.modified_ns / kSecond == stamps[i].modified_ns / kSecond)
      file.modified_ns = stamps[i].modified_ns;
  }
  return {system, std::move(files)};
}

/// The Hub keeps every commit, so the earlier files can be read even where they were replaced.
FileListPtr restrict_to_commit(const FileList& current, const FileList& earlier,
                               std::set<std::string>& others) {
  const auto name_of = [](const std::string& path) { return HubPath(path).at(""); };
  std::unordered_map<std::string, int64_t> versions;
  earlier.for_each([&](const std::string& path, std::optional<FileStamp> stamp) {
    versions[name_of(path)] = stamp.value_or(FileStamp{}).modified_ns;
  });
  int64_t kept = 0;
  current.for_each([&](const std::string& path, std::optional<FileStamp> stamp) {
    const auto found = versions.find(name_of(path));
    if (found != versions.end()) ++kept;
    if (found == versions.end() || found->second != stamp.value_or(FileStamp{}).modified_ns)
      others.insert(path);
  });
  if (kept == earlier.size()) return std::make_shared<FileList>(earlier);
  fail<DataError>("it read other files, in '{}'; give that address to go on with them",
                  earlier.root());
}

}  // namespace

void FileList::add(std::string_view path, std::optional<FileStamp> stamp) {
  const size_t slash = path.rfind('/');
  if (folders.empty() || folders.back().path != path.substr(0, slash))
    folders.push_back({.path = std::string(path.substr(0, slash))});
  folders.back().add(path.substr(slash + 1));
  if (stamp) folders.back().stamps.push_back(*stamp);
}

int64_t FileList::size() const {
  int64_t count = 0;
  for (const FolderListing& folder : folders) count += folder.size();
  return count;
}

void FileList::for_each(
    const std::function<void(const std::string&, std::optional<FileStamp>)>& visit) const {
  for (const FolderListing& folder : folders) {
    for (int64_t i = 0; i < folder.size(); ++i) {
      visit(fmt::format("{}/{}", folder.path, folder.name(i)),
            folder.stamps.empty() ? std::nullopt : std::optional(folder.stamps[i]));
    }
  }
}

std::string FileList::root() const {
  std::string root = folders.at(0).path + '/';
  for (const FolderListing& folder : folders) {
    const std::string prefix = folder.path + '/';
    root.erase(std::ranges::mismatch(root, prefix).in1, root.end());
  }
  root.resize(root.rfind('/') + 1);
  return root;
}

FileSet pin_files(FileListPtr& pinned, const StorageOptions& options,
                  const std::function<FileSet()>& find) {
  FileSet found = pinned ? look_up_again(*pinned, options) : find();
  auto list = std::make_shared<FileList>();
  for (const FileInfo& file : found.files)
    list->add(file.path, FileStamp{file.size, file.modified_ns});
  pinned = std::move(list);
  return found;
}

FileListPtr restrict_files(const FileList& current, const FileList& earlier,
                           std::set<std::string>& others) {
  const std::string earlier_root = earlier.root();
  if (is_hub_path(earlier_root) && is_hub_path(current.root()))
    return restrict_to_commit(current, earlier, others);
  std::unordered_set<std::string> names;
  earlier.for_each([&](const std::string& path, std::optional<FileStamp> /*stamp*/) {
    names.insert(path.substr(earlier_root.size()));
  });
  const std::string current_root = current.root();
  // If the earlier folder is still in use, a file that it lacks is gone, and has not moved.
  const std::string& root = earlier_root.starts_with(current_root) ? earlier_root : current_root;
  auto list = std::make_shared<FileList>();
  current.for_each([&](const std::string& path, std::optional<FileStamp> stamp) {
    if (path.starts_with(root) && names.contains(path.substr(root.size()))) {
      list->add(path, stamp);
    } else {
      others.insert(path);
    }
  });
  return list->size() == earlier.size() ? list : nullptr;
}

}  // namespace headrace::storage
