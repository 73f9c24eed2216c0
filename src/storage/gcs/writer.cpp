#include "storage/gcs/writer.h"

#include <arrow/io/interfaces.h>

#include <algorithm>
#include <tuple>
#include <utility>
#include <vector>

#include "core/arithmetic.h"
#include "core/thread/io_task.h"
#include "storage/gcs/client.h"
#include "storage/remote/bucket_path.h"
#include "storage/remote/retrier.h"

namespace headrace::storage {
namespace {

/// Arrow's stream for one object. Its calls wait for the network, so they run on I/O threads.
class GcsUpload {
 public:
  GcsUpload(std::shared_ptr<GcsClient> client, std::string path)
      : client_(std::move(client)), path_(std::move(path)) {}
  GcsUpload(const GcsUpload&) = delete;
  GcsUpload& operator=(const GcsUpload&) = delete;

  // Arrow cannot abort the stream, and destroying it would publish its partial content. So an
  // abandoned one is leaked, and Google drops the upload after a week.
  ~GcsUpload() { std::ignore = stream_.release(); }

  void send(const std::vector<std::byte>& piece, bool last) {
    const bool whole = last && !stream_;
    const auto attempt = [&] {
      const arrow::Status status = client_->call(
          [&](arrow::fs::FileSystem& system) {
            arrow::Status sent = append(system, piece, last);
            if (last || !sent.ok()) stream_.reset();  // A stream that has failed publishes nothing.
            return sent;
          },
          whole ? GcsClient::Patience::kBrief : GcsClient::Patience::kWholeRetryTime);
      if (GcsClient::is_missing(status))
        throw NotFoundError("cannot write '" + path_ + "': its bucket or its upload does not exist");
      client_->check(status, "write", path_);
    };
    retry_step(whole ? client_->retry_seconds() : 0, attempt);
  }

 private:
  using Stream = std::shared_ptr<arrow::io::OutputStream>;

  arrow::Status append(arrow::fs::FileSystem& system, const std::vector<std::byte>& piece,
                       bool last) {
    if (!stream_) {
      ARROW_ASSIGN_OR_RAISE(Stream opened,
                            system.OpenOutputStream(std::string(without_scheme(path_))));
      stream_ = std::make_unique<Stream>(std::move(opened));
    }
    ARROW_RETURN_NOT_OK((*stream_)->Write(piece.data(), std::ssize(piece)));
    return last ? (*stream_)->Close() : arrow::Status::OK();
  }

  std::shared_ptr<GcsClient> client_;
  std::string path_;
  std::unique_ptr<Stream> stream_;
};

class GcsWriter : public FileWriter {
 public:
  explicit GcsWriter(std::shared_ptr<GcsUpload> upload) : upload_(std::move(upload)) {}

  void write(std::span<const std::byte> bytes) override {
    constexpr int64_t kPieceBytes = 8 * kMiB;
    while (!bytes.empty()) {
      if (std::ssize(piece_) == kPieceBytes) send_piece(/*last=*/false);
      const auto taken = bytes.first(std::min(std::ssize(bytes), kPieceBytes - std::ssize(piece_)));
      piece_.insert(piece_.end(), taken.begin(), taken.end());
      bytes = bytes.subspan(taken.size());
    }
  }

  void commit() override { send_piece(/*last=*/true); }

 private:
  /// A call that is abandoned goes on running, so it owns its bytes.
  void send_piece(bool last) {
    run_interruptible(
        [upload = upload_, piece = std::exchange(piece_, {}), last] { upload->send(piece, last); });
  }

  std::shared_ptr<GcsUpload> upload_;
  std::vector<std::byte> piece_;
};

}  // namespace

std::unique_ptr<FileWriter> create_gcs_file(std::shared_ptr<GcsClient> client, std::string path) {
  return std::make_unique<GcsWriter>(
      std::make_shared<GcsUpload>(std::move(client), std::move(path)));
}

}  // namespace headrace::storage
