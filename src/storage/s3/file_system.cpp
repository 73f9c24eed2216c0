#include "storage/s3/file_system.h"

#include <limits>

#include "storage/http/range_read.h"
#include "storage/s3/client.h"
#include "storage/s3/listing.h"
#include "storage/s3/settings.h"
#include "storage/s3/writer.h"

namespace headrace::storage {
namespace {

/// Opening sends no request, and each read sends one.
class S3File : public File {
 public:
  S3File(std::shared_ptr<S3Client> client, FileInfo info)
      : client_(std::move(client)), info_(std::move(info)) {}

  void read(int64_t offset, std::span<std::byte> out) const override {
    read_range(info_, offset, out, std::numeric_limits<int64_t>::max(), [this](HttpRequest& get) {
      get.direct = true;
      HttpResponse response = client_->send(info_.path, "", get);
      if (response.status != 416) client_->check(response, "read", info_.path);
      return response;
    });
  }

 private:
  std::shared_ptr<S3Client> client_;
  FileInfo info_;
};

class S3FileSystem : public FileSystem {
 public:
  explicit S3FileSystem(std::shared_ptr<S3Client> client) : client_(std::move(client)) {}

  [[nodiscard]] std::optional<FileInfo> stat(const std::string& path) const override {
    return stat_s3(*client_, path);
  }

  [[nodiscard]] std::vector<FileInfo> list(const std::string& folder,
                                           bool recursive) const override {
    return list_s3(*client_, folder, recursive);
  }

  [[nodiscard]] std::unique_ptr<File> open(const FileInfo& file) const override {
    return std::make_unique<S3File>(client_, file);
  }

  [[nodiscard]] std::unique_ptr<FileWriter> create(const std::string& path) const override {
    return create_s3_file(client_, path);
  }

  void remove(const std::string& path) const override {
    HttpRequest request{.method = "DELETE"};
    const HttpResponse response = client_->send(path, "", request);
    if (response.status != 404) client_->check(response, "remove", path);
  }

  [[nodiscard]] std::string host() const override { return client_->host(); }

 private:
  std::shared_ptr<S3Client> client_;
};

}  // namespace

std::shared_ptr<const FileSystem> s3_file_system(const StorageOptions& options) {
  return std::make_shared<S3FileSystem>(S3Client::shared(resolve_s3_settings(options)));
}

}  // namespace headrace::storage
