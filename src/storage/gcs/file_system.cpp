#include "storage/gcs/file_system.h"

#include <set>

#include "storage/gcs/client.h"
#include "storage/gcs/file.h"
#include "storage/gcs/writer.h"
#include "storage/remote/bucket_path.h"

namespace headrace::storage {
namespace {

FileInfo info_from_gcs(const arrow::fs::FileInfo& info) {
  if (info.IsDirectory()) return {.path = "gs://" + info.path(), .folder = true};
  return {"gs://" + info.path(), info.size(), info.mtime().time_since_epoch().count()};
}

/// Lists to the full depth, since Arrow would otherwise give only the subfolders that have a
/// marker.
std::vector<FileInfo> select_in_gcs(GcsClient& client, const std::string& folder) {
  arrow::fs::FileSelector selector;
  selector.base_dir = without_scheme(folder);
  selector.recursive = true;
  // Otherwise Arrow asks again about an empty folder, and for the bucket itself needs a right that
  // readers seldom have.
  selector.allow_not_found = true;
  const auto infos = client.call<arrow::fs::FileInfoVector>(
      {}, [selector](arrow::fs::FileSystem& system) { return system.GetFileInfo(selector); });
  client.check(infos.status(), "list", folder);
  std::vector<FileInfo> entries;
  for (const arrow::fs::FileInfo& info : *infos) entries.push_back(info_from_gcs(info));
  return entries;
}

std::optional<FileInfo> stat_in_gcs(GcsClient& client, const std::string& path) {
  FileInfo folder{.path = path, .folder = true};
  const auto found = client.call<arrow::fs::FileInfo>(
      {.bytes = 0}, [name = std::string(without_scheme(path))](arrow::fs::FileSystem& system) {
        return system.GetFileInfo(name);
      });
  const arrow::Status& status = found.status();
  const arrow::fs::FileInfo info = found.ValueOr({});
  if (info.IsDirectory() || (info.IsFile() && info.size() > 0)) return info_from_gcs(info);
  if (key_of(path).empty() && !status.ok() && !select_in_gcs(client, path).empty()) return folder;
  client.check(status, "inspect", path);
  // Arrow takes a listing that failed for an empty one, which would make a run start over. And an
  // empty object may be a folder's marker.
  if (!select_in_gcs(client, path).empty()) return folder;
  return info.IsFile() ? std::optional(info_from_gcs(info)) : std::nullopt;
}

std::vector<FileInfo> list_in_gcs(GcsClient& client, const std::string& folder, bool recursive) {
  std::vector<FileInfo> all = select_in_gcs(client, folder);
  remove_folder_markers(all);
  std::set<std::string> subfolders;
  std::erase_if(all, [&](const FileInfo& entry) {
    const size_t slash = entry.path.find('/', folder.size() + 1);
    if (recursive || (slash == std::string::npos && !entry.folder)) return entry.folder;
    subfolders.insert(entry.path.substr(0, slash));
    return true;
  });
  for (const std::string& path : subfolders) all.push_back({.path = path, .folder = true});
  return all;
}

class GcsFileSystem : public FileSystem {
 public:
  explicit GcsFileSystem(std::shared_ptr<GcsClient> client)
      : client_(std::move(client)), reader_(std::make_shared<GcsReader>(client_)) {}

  [[nodiscard]] std::optional<FileInfo> stat(const std::string& path) const override {
    return stat_in_gcs(*client_, path);
  }

  [[nodiscard]] std::vector<FileInfo> list(const std::string& folder,
                                           bool recursive) const override {
    return list_in_gcs(*client_, folder, recursive);
  }

  [[nodiscard]] std::unique_ptr<File> open(const FileInfo& file) const override {
    return open_gcs_file(reader_, file);
  }

  [[nodiscard]] std::unique_ptr<FileWriter> create(const std::string& path) const override {
    return create_gcs_file(client_, path);
  }

  void remove(const std::string& path) const override {
    const auto removed =
        client_->call<bool>({},
                            [name = std::string(without_scheme(path))](
                                arrow::fs::FileSystem& system) -> arrow::Result<bool> {
                              ARROW_RETURN_NOT_OK(system.DeleteFile(name));
                              return true;
                            });
    if (!GcsClient::is_missing(removed.status())) client_->check(removed.status(), "remove", path);
  }

  [[nodiscard]] std::string host() const override { return client_->host(); }

 private:
  std::shared_ptr<GcsClient> client_;
  std::shared_ptr<const GcsReader> reader_;
};

}  // namespace

std::shared_ptr<const FileSystem> gcs_file_system(const StorageOptions& options) {
  return std::make_shared<GcsFileSystem>(GcsClient::shared(options));
}

}  // namespace headrace::storage
