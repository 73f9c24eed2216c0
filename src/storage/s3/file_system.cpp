#include "storage/s3/file_system.h"

#include "core/thread/io_task.h"
#include "storage/s3/client.h"
#include "storage/s3/file.h"
#include "storage/s3/listing.h"
#include "storage/s3/settings.h"
#include "storage/s3/uri.h"
#include "storage/s3/writer.h"

namespace headrace::storage {
namespace {

class S3FileSystem : public FileSystem {
 public:
  explicit S3FileSystem(std::shared_ptr<S3Client> client) : client_(std::move(client)) {}

  [[nodiscard]] std::optional<FileInfo> stat(const std::string& path) const override {
    const auto info = std::make_shared<std::optional<FileInfo>>();
    run_interruptible([client = client_, path, info] { *info = stat_s3(*client, path); });
    return std::move(*info);
  }

  [[nodiscard]] std::vector<FileInfo> list(const std::string& folder,
                                           bool recursive) const override {
    const auto entries = std::make_shared<std::vector<FileInfo>>();
    run_interruptible([client = client_, folder, recursive, entries] {
      *entries = list_s3(*client, folder, recursive);
    });
    return std::move(*entries);
  }

  [[nodiscard]] std::unique_ptr<File> open(const FileInfo& file) const override {
    return open_s3_file(client_, file);
  }

  [[nodiscard]] std::unique_ptr<FileWriter> create(const std::string& path) const override {
    return create_s3_file(client_, path);
  }

  void remove(const std::string& path) const override {
    run_interruptible([client = client_, path] {
      const S3CallGuard call_guard;
      const arrow::Status status =
          client->arrow_for(path, call_guard).DeleteFile(without_scheme(path));
      if (S3Error(status.message()).cause == S3Error::Cause::kNoKey) return;
      client->check(status, "remove", path);
    });
  }

  [[nodiscard]] std::string host() const override {
    const std::string& endpoint = client_->settings().endpoint;
    return endpoint.empty() ? "AWS" : endpoint;
  }

 private:
  std::shared_ptr<S3Client> client_;
};

}  // namespace

std::shared_ptr<const FileSystem> s3_file_system(const StorageOptions& options) {
  return std::make_shared<S3FileSystem>(S3Client::shared(resolve_s3_settings(options)));
}

}  // namespace headrace::storage
