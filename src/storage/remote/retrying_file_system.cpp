#include "storage/remote/retrying_file_system.h"

namespace headrace::storage {
namespace {

class RetryingFile : public File {
 public:
  RetryingFile(std::unique_ptr<File> inner, std::shared_ptr<Retrier> retrier)
      : inner_(std::move(inner)), retrier_(std::move(retrier)) {}

  void read(int64_t offset, std::span<std::byte> out) const override {
    if (out.empty()) {
      inner_->read(offset, out);  // An empty read sends no request, so it does not prove access.
    } else {
      retrier_->run(Retrier::kRead, [&] { inner_->read(offset, out); });
    }
  }

 private:
  std::unique_ptr<File> inner_;
  std::shared_ptr<Retrier> retrier_;
};

class RetryingFileSystem : public FileSystem {
 public:
  RetryingFileSystem(std::shared_ptr<const FileSystem> inner, RetryLimits limits)
      : inner_(std::move(inner)), retrier_(std::make_shared<Retrier>(limits)) {}

  [[nodiscard]] std::optional<FileInfo> stat(const std::string& path) const override {
    return retrier_->run(Retrier::kLook, [&] { return inner_->stat(path); });
  }

  [[nodiscard]] std::vector<FileInfo> list(const std::string& folder,
                                           bool recursive) const override {
    return retrier_->run(Retrier::kLook, [&] { return inner_->list(folder, recursive); });
  }

  [[nodiscard]] std::unique_ptr<File> open(const FileInfo& file) const override {
    return std::make_unique<RetryingFile>(inner_->open(file), retrier_);
  }

  [[nodiscard]] std::unique_ptr<FileWriter> create(const std::string& path) const override {
    return inner_->create(path);
  }

  void remove(const std::string& path) const override {
    retrier_->run(Retrier::kRemove, [&] { inner_->remove(path); });
  }

  [[nodiscard]] std::string host() const override { return inner_->host(); }

 private:
  std::shared_ptr<const FileSystem> inner_;
  std::shared_ptr<Retrier> retrier_;
};

}  // namespace

std::shared_ptr<const FileSystem> with_retries(std::shared_ptr<const FileSystem> inner,
                                               RetryLimits limits) {
  return std::make_shared<RetryingFileSystem>(std::move(inner), limits);
}

}  // namespace headrace::storage
