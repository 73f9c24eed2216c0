#include "storage/s3/writer.h"

#include <arrow/io/interfaces.h>

#include <tuple>
#include <utility>
#include <vector>

#include "core/arithmetic.h"
#include "core/thread/io_task.h"
#include "headrace/error.h"
#include "storage/s3/client.h"
#include "storage/s3/retry_strategy.h"
#include "storage/s3/uri.h"

namespace headrace::storage {
namespace {

class Upload {
 public:
  Upload(std::shared_ptr<S3Client> client, std::string path)
      : client_(std::move(client)), path_(std::move(path)) {}
  Upload(const Upload&) = delete;
  Upload& operator=(const Upload&) = delete;

  // Destroying Arrow's stream would publish its partial content, so a stream that cannot be aborted
  // is leaked.
  ~Upload() {
    try {
      const S3CallGuard call_guard;
      if (!*stream_ || (!guard_.forked() && (*stream_)->Abort().ok())) stream_.reset();
    } catch (const StateError&) {  // NOLINT(bugprone-empty-catch)
    }
    std::ignore = stream_.release();
  }

  void send(const std::vector<std::byte>& bytes, bool last) {
    const S3CallGuard call_guard;
    const S3RetryScope retry_scope(client_->settings().retry_seconds);
    if (!*stream_) {
      auto opened =
          client_->arrow_for(path_, call_guard).OpenOutputStream(without_scheme(path_), {});
      client_->check(opened.status(), "write", path_);
      *stream_ = *std::move(opened);
    }
    client_->check((*stream_)->Write(bytes.data(), std::ssize(bytes)), "write", path_);
    size_ += std::ssize(bytes);
    if (!last) return;
    const arrow::Status closed = (*stream_)->Close();
    if (!completed_twice(closed, call_guard)) client_->check(closed, "write", path_);
  }

 private:
  /// Detects an upload that succeeded although closing it failed. If the request that completes an
  /// upload is retried, the second attempt finds the upload gone.
  bool completed_twice(const arrow::Status& closed, const S3CallGuard& call_guard) {
    if (S3Error(closed.message()).cause != S3Error::Cause::kNoUpload) return false;
    const auto info = client_->arrow_for(path_, call_guard).GetFileInfo(without_scheme(path_));
    return info.ok() && info->size() == size_;
  }

  using Stream = std::shared_ptr<arrow::io::OutputStream>;

  std::shared_ptr<S3Client> client_;
  std::string path_;
  int64_t size_ = 0;
  ForkGuard guard_;
  std::unique_ptr<Stream> stream_ = std::make_unique<Stream>();
};

class S3Writer : public FileWriter {
 public:
  explicit S3Writer(std::shared_ptr<Upload> upload) : upload_(std::move(upload)) {}

  void write(std::span<const std::byte> bytes) override {
    pending_.insert(pending_.end(), bytes.begin(), bytes.end());
    if (std::ssize(pending_) >= kMiB) flush(false);
  }

  void commit() override { flush(true); }

 private:
  void flush(bool last) {
    run_interruptible([upload = upload_, bytes = std::exchange(pending_, {}), last] {
      upload->send(bytes, last);
    });
  }

  std::shared_ptr<Upload> upload_;
  std::vector<std::byte> pending_;
};

}  // namespace

std::unique_ptr<FileWriter> create_s3_file(std::shared_ptr<S3Client> client, std::string path) {
  return std::make_unique<S3Writer>(std::make_shared<Upload>(std::move(client), std::move(path)));
}

}  // namespace headrace::storage
