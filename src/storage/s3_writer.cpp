#include "storage/s3_writer.h"

#include <arrow/io/interfaces.h>

#include <tuple>
#include <utility>
#include <vector>

#include "core/arithmetic.h"
#include "core/io_task.h"
#include "headrace/error.h"
#include "storage/s3_address.h"
#include "storage/s3_client.h"
#include "storage/s3_resend.h"

namespace headrace {
namespace {

class Upload {
 public:
  Upload(std::shared_ptr<S3Client> client, std::string path)
      : client_(std::move(client)), path_(std::move(path)) {}
  Upload(const Upload&) = delete;
  Upload& operator=(const Upload&) = delete;

  // Destroying Arrow's stream would publish what it holds, so one that cannot be aborted is leaked.
  ~Upload() {
    try {
      const S3Turn turn;
      if (!*stream_ || (!guard_.forked() && (*stream_)->Abort().ok())) stream_.reset();
    } catch (const StateError&) {  // NOLINT(bugprone-empty-catch)
    }
    std::ignore = stream_.release();
  }

  void send(const std::vector<std::byte>& bytes, bool last) {
    const S3Turn turn;
    const S3Resend resend(client_->settings().retry_seconds);
    if (!*stream_) {
      auto opened = client_->arrow_for(path_, turn).OpenOutputStream(without_scheme(path_), {});
      client_->check(opened.status(), "write", path_);
      *stream_ = *std::move(opened);
    }
    client_->check((*stream_)->Write(bytes.data(), std::ssize(bytes)), "write", path_);
    if (last) client_->check((*stream_)->Close(), "write", path_);
  }

 private:
  using Stream = std::shared_ptr<arrow::io::OutputStream>;

  std::shared_ptr<S3Client> client_;
  std::string path_;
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
    run_abandonably([upload = upload_, bytes = std::exchange(pending_, {}), last] {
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

}  // namespace headrace
