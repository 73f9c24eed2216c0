#include "storage/listing/file_set.h"

#include <fnmatch.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <span>

#include "core/fail.h"
#include "core/thread/parallel_for.h"
#include "storage/listing/real_folders.h"
#include "storage/remote/content_mark.h"
#include "storage/remote/failure.h"
#include "storage/web/address.h"

namespace headrace::storage {
namespace {

constexpr std::string_view kWildcards = "*?[";
constexpr int kRemoteLookups = 64;

/// Joins what `find` gives for each of `paths`, asking a remote system for many at once.
template <typename Find>
void find_each(const std::vector<std::string>& paths, bool at_once, std::vector<FileInfo>& found,
               const Find& find) {
  std::vector<std::vector<FileInfo>> parts(paths.size());
  parallel_for(std::ssize(paths), at_once ? kRemoteLookups : 1,
               [&](int64_t i, int /*worker*/) { find(paths[i], parts[i]); });
  for (auto& part : parts) std::ranges::move(part, std::back_inserter(found));
}

std::vector<std::string> split_path(std::string_view path) {
  std::vector<std::string> parts;
  for (const auto part : std::views::split(path, '/')) {
    // An object's key may have doubled slashes.
    if (!part.empty()) parts.emplace_back(part.begin(), part.end());
  }
  return parts;
}

/// Hive's partition folders, such as "_day=1", are data whatever they start with.
bool is_hidden(std::string_view name) {
  return name.starts_with('.') || name.ends_with("_$folder$") ||
         (name.starts_with('_') && name.find('=') == std::string_view::npos);
}

using Hidden = bool (*)(std::string_view name);

/// Whether `pattern` matches the path `parts`, or a folder above it.
bool matches(std::span<const std::string> pattern, std::span<const std::string> parts,
             Hidden is_hidden) {
  if (pattern.empty()) return std::ranges::none_of(parts, is_hidden);
  if (pattern.front() == "**") {
    return matches(pattern.subspan(1), parts, is_hidden) ||
           (!parts.empty() && !is_hidden(parts.front()) &&
            matches(pattern, parts.subspan(1), is_hidden));
  }
  if (parts.empty()) return false;
  if (is_hidden(parts.front()) && !is_hidden(pattern.front())) return false;
  return fnmatch(pattern.front().c_str(), parts.front().c_str(), 0) == 0 &&
         matches(pattern.subspan(1), parts.subspan(1), is_hidden);
}

/// Goes down one level at a time, so that folders which cannot match are never listed.
void collect(const FileSystem& system, const std::string& folder,
             std::span<const std::string> pattern, bool at_once, Hidden hidden,
             std::vector<FileInfo>& found) {
  const bool any_depth = pattern.empty() || pattern.front() == "**";
  const size_t prefix = folder == "/" ? 1 : folder.size() + 1;
  std::vector<std::string> below;
  for (FileInfo& entry : system.list(folder, any_depth)) {
    const auto parts = split_path(std::string_view(entry.path).substr(prefix));
    if (!entry.folder) {
      if (matches(pattern, parts, hidden)) found.push_back(std::move(entry));
    } else if (!any_depth && matches(pattern.first(1), parts, hidden)) {
      below.push_back(std::move(entry.path));
    }
  }
  find_each(below, at_once, found, [&](const std::string& path, std::vector<FileInfo>& part) {
    collect(system, path, pattern.subspan(1), at_once && below.size() == 1, hidden, part);
  });
}

std::vector<FileInfo> expand(const FileSystem& system, const std::string& path, bool at_once,
                             Hidden hidden = is_hidden) {
  std::vector<FileInfo> found;
  if (const auto info = system.stat(path)) {
    if (!info->folder) return {*info};
    collect(system, path, {}, at_once, hidden, found);
    if (found.empty()) {
      fail<NotFoundError>(
          "the folder '{}' is empty: it holds no files, apart from any whose names start with '.' "
          "or '_'",
          path);
    }
    return found;
  }
  size_t wildcard = path.find_first_of(kWildcards);
  if (wildcard == std::string::npos || is_web_path(path))
    fail<NotFoundError>("'{}' does not exist", path);
  size_t slash = path.rfind('/', wildcard);
  // A folder that exists is meant literally, even if its name holds brackets.
  for (size_t next = path.find('/', wildcard); next != std::string::npos;
       next = path.find('/', wildcard)) {
    wildcard = path.find_first_of(kWildcards, next);
    if (wildcard == std::string::npos || !system.stat(path.substr(0, next))) break;
    slash = path.rfind('/', wildcard);
  }
  const std::string base = path.substr(0, std::max<size_t>(slash, 1));
  if (const auto info = system.stat(base); info && info->folder) {
    collect(system, base, split_path(std::string_view(path).substr(slash + 1)), at_once, hidden,
            found);
  }
  if (found.empty()) fail<NotFoundError>("no file matches '{}'", path);
  return found;
}

/// The files of each folder that holds so many of `paths` that listing it beats asking for each.
std::map<std::string, FileInfo> list_crowded_folders(const FileSystem& system,
                                                     const std::vector<std::string>& paths) {
  constexpr int kCrowd = 2 * kRemoteLookups;
  std::map<std::string, int> counts;
  std::map<std::string, FileInfo> files;
  for (const std::string& path : paths) {
    const std::string folder = path.substr(0, path.rfind('/'));
    if (folder.ends_with('/') || ++counts[folder] != kCrowd) continue;
    try {
      for (const FileInfo& entry : system.list(folder, /*recursive=*/false)) {
        if (!entry.folder) files.emplace(entry.path, entry);
      }
    } catch (const IoError&) {
      break;  // Reading may be allowed where listing is not.
    }
  }
  return files;
}

void refuse_files_named_twice(const std::vector<FileInfo>& files, RealFolders real) {
  std::vector<std::pair<std::string_view, std::string_view>> names;
  for (const FileInfo& file : files) {
    const std::string_view path = file.path;
    const size_t slash = std::min(path.rfind('/'), path.size());
    names.emplace_back(path.substr(slash), real.of(path.substr(0, slash)));
  }
  std::ranges::sort(names);
  if (const auto twice = std::ranges::adjacent_find(names); twice != names.end()) {
    fail<ArgumentError>("the paths name '{}{}' twice, so its rows would come twice in each epoch",
                        twice->second, twice->first);
  }
}

}  // namespace

FileSet::FileSet(std::shared_ptr<const FileSystem> system, std::vector<FileInfo> members)
    : file_system(std::move(system)), files(std::move(members)), root(files.at(0).path) {
  for (const FileInfo& file : files) {
    root.erase(std::ranges::mismatch(root, file.path).in1, root.end());
  }
  root.resize(root.rfind('/') + 1);
}

Fingerprint FileSet::fingerprint() const {
  Fingerprint hash;
  for (const FileInfo& file : files) {
    hash.add(std::string_view(file.path).substr(root.size())).add(file.size);
    if (const int64_t mark = content_mark(file.path, file.modified_ns)) hash.add(mark);
  }
  return hash;
}

std::string FileSet::stamp() const {
  Fingerprint hash;
  hash.add(file_system->host());
  for (const FileInfo& file : files) hash.add(file.path).add(file.size).add(file.modified_ns);
  return hash.hex();
}

std::string FileSet::identity() const {
  Fingerprint hash;
  hash.add(stamp());
  for (const FileInfo& file : files) hash.add(file.changed_ns);
  return hash.hex();
}

std::string FileSet::title() const {
  return files.size() == 1 ? files.front().path : root;
}

std::optional<FileInfo> stat_guess(const FileSystem& system, const std::string& path) {
  try {
    return system.stat(path);
  } catch (const DeadLinkError&) {
    return std::nullopt;
  }
}

std::vector<std::optional<FileInfo>> stat_files(const FileSystem& system,
                                                const std::vector<std::string>& paths,
                                                bool guessed) {
  std::map<std::string, FileInfo> listed;
  if (system.remote()) listed = list_crowded_folders(system, paths);
  std::vector<std::optional<FileInfo>> found(paths.size());
  parallel_for(std::ssize(paths), system.remote() ? kRemoteLookups : 1,
               [&](int64_t i, int /*worker*/) {
                 const auto known = listed.find(paths[i]);
                 if (known != listed.end()) {
                   found[i] = known->second;
                 } else {
                   found[i] = guessed ? stat_guess(system, paths[i]) : system.stat(paths[i]);
                 }
               });
  return found;
}

std::vector<FileInfo> expand_glob(const FileSystem& system, const std::string& glob) {
  return expand(system, glob, system.remote(), [](std::string_view name) {
    return name.starts_with('.') || name.ends_with("_$folder$");
  });
}

FileSet find_files(const std::vector<std::string>& paths, const StorageOptions& options) {
  const auto system = file_system_for_all(paths, options);
  const bool remote = system->remote();
  std::map<std::string, FileInfo> listed;
  if (remote) listed = list_crowded_folders(*system, paths);
  std::vector<FileInfo> files;
  find_each(paths, remote, files, [&](const std::string& path, std::vector<FileInfo>& part) {
    const auto known = listed.find(path);
    part = known != listed.end() ? std::vector{known->second}
                                 : expand(*system, path, remote && paths.size() == 1);
  });
  std::ranges::sort(files, {}, &FileInfo::path);
  refuse_files_named_twice(files, {paths, remote});
  return {system, std::move(files)};
}

}  // namespace headrace::storage
