#include "storage/hub/file_system.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "storage/hub/client.h"
#include "storage/remote/read_only_file_system.h"
#include "storage/remote/retrier.h"

namespace headrace::storage {
namespace {

class HubFileSystem : public ReadOnlyFileSystem {
 public:
  explicit HubFileSystem(const StorageOptions& options) : client_(options) {}

  /// One listing of the parent answers for all of its files.
  [[nodiscard]] std::optional<FileInfo> stat(const std::string& path) const override {
    const HubPath parts(path);
    if (parts.file.empty()) return FileInfo{.path = path, .folder = true};
    const size_t slash = parts.file.rfind('/');
    const HubClient::Entries entries = entries_covering(
        parts, slash == std::string::npos ? "" : parts.file.substr(0, slash), /*recursive=*/false);
    const auto found = std::ranges::lower_bound(*entries, parts.file, {}, &FileInfo::path);
    if (found == entries->end() || found->path != parts.file) return std::nullopt;
    return FileInfo{path, found->size, found->modified_ns, found->folder};
  }

  [[nodiscard]] std::vector<FileInfo> list(const std::string& folder,
                                           bool recursive) const override {
    // Searches for a table's log also look above the repository, where there is nothing.
    if (std::ranges::count(folder, '/') < 5 && folder.find('@') == std::string::npos) return {};
    const HubPath parts(folder);
    const std::string prefix = parts.file.empty() ? "" : parts.file + '/';
    std::vector<FileInfo> listed;
    const HubClient::Entries all = entries_covering(parts, parts.file, recursive);
    for (auto entry = std::ranges::lower_bound(*all, prefix, {}, &FileInfo::path);
         entry != all->end() && entry->path.starts_with(prefix); ++entry) {
      const std::string name = entry->path.substr(prefix.size());
      if (recursive ? entry->folder : name.find('/') != std::string::npos) continue;
      listed.push_back(
          {fmt::format("{}/{}", folder, name), entry->size, entry->modified_ns, entry->folder});
    }
    return listed;
  }

  [[nodiscard]] std::unique_ptr<File> open(const FileInfo& file) const override {
    return client_.open(file);
  }

  [[nodiscard]] std::string host() const override { return client_.host(); }

 private:
  /// Returns a listing that holds at least the wanted one. Once several folders below one have been
  /// asked for, a listing of all of it is cheaper, for a dataset in thousands of partitions.
  [[nodiscard]] HubClient::Entries entries_covering(const HubPath& parts, const std::string& folder,
                                                    bool recursive) const {
    constexpr size_t kMaxFolders = 8;
    std::vector<std::string> above = {""};
    for (size_t slash = folder.find('/'); slash != std::string::npos;
         slash = folder.find('/', slash + 1))
      above.push_back(folder.substr(0, slash));
    const std::optional<std::string> wide =
        asked_.with([&](auto& asked) -> std::optional<std::string> {
          for (const std::string& ancestor : above | std::views::reverse) {
            if (asked[{parts.top, ancestor}].size() >= kMaxFolders) {
              note_folder(asked, parts.top, above, ancestor);
              return ancestor;
            }
          }
          note_folder(asked, parts.top, above, folder);
          return std::nullopt;
        });
    return client_.tree(parts, wide.value_or(folder), recursive || wide);
  }

  /// For each folder of a revision, the folders below it that have been listed.
  using Asked = std::map<std::pair<std::string, std::string>, std::set<std::string>>;

  static void note_folder(Asked& asked, const std::string& top,
                          const std::vector<std::string>& above, const std::string& listed) {
    for (const std::string& ancestor : above) {
      if (ancestor.size() < listed.size()) asked[{top, ancestor}].insert(listed);
    }
  }

  HubClient client_;
  LockedCache<Asked> asked_;
};

}  // namespace

std::shared_ptr<const FileSystem> hub_file_system(const StorageOptions& options) {
  return std::make_shared<HubFileSystem>(options);
}

void pin_hub_revisions(std::vector<std::string>& paths, StorageOptions& options) {
  const HubClient client(options);
  Retrier retrier({.proven_seconds = options.retry_seconds});
  for (std::string& path : paths) {
    const HubPath parts(path);
    path = parts.at(retrier.run(Retrier::kLook, [&] { return client.commit_of(parts); }));
  }
}

}  // namespace headrace::storage
