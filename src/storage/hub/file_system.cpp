#include "storage/hub/file_system.h"

#include <algorithm>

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
    const HubClient::Entries entries = client_.tree(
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
    for (const HubClient::Entries all = client_.tree(parts, parts.file, recursive);
         FileInfo entry : *all) {
      if ((recursive && entry.folder) || !entry.path.starts_with(prefix)) continue;
      entry.path = folder + '/' + entry.path.substr(prefix.size());
      listed.push_back(std::move(entry));
    }
    return listed;
  }

  [[nodiscard]] std::unique_ptr<File> open(const FileInfo& file) const override {
    return client_.open(file);
  }

  [[nodiscard]] std::string host() const override { return client_.host(); }

 private:
  HubClient client_;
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
