#include "storage/gcs/writer.h"

#include <arrow/io/interfaces.h>

#include <algorithm>
#include <tuple>
#include <utility>
#include <vector>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "storage/gcs/client.h"
#include "storage/remote/bucket_path.h"
#include "storage/remote/retrier.h"

namespace headrace::storage {
namespace {

/// Arrow's stream for one object. A call that is abandoned goes on running, and keeps it.
class GcsUpload {
 public:
  explicit GcsUpload(std::string_view name) : name_(name) {}
  GcsUpload(const GcsUpload&) = delete;
  GcsUpload& operator=(const GcsUpload&) = delete;

  // Arrow cannot abort the stream, and destroying it would publish its partial content. So an
  // abandoned one is leaked, and Google drops the upload after a week.
  ~GcsUpload() { std::ignore = stream_.release(); }

  arrow::Result<bool> append(arrow::fs::FileSystem& system, const std::vector<std::byte>& piece,
                             bool last) {
    if (!stream_) {
      ARROW_ASSIGN_OR_RAISE(Stream opened, system.OpenOutputStream(name_));
      stream_ = std::make_unique<Stream>(std::move(opened));
    }
    arrow::Status status = (*stream_)->Write(piece.data(), std::ssize(piece));
    if (status.ok() && last) status = (*stream_)->Close();
    if (last || !status.ok()) stream_.reset();  // A stream that has failed publishes nothing.
    ARROW_RETURN_NOT_OK(status);
    return true;
  }

 private:
  using Stream = std::shared_ptr<arrow::io::OutputStream>;

  std::string name_;
  std::unique_ptr<Stream> stream_;
};

class GcsWriter : public FileWriter {
 public:
  GcsWriter(std::shared_ptr<GcsClient> client, std::string path)
      : client_(std::move(client)),
        path_(std::move(path)),
        upload_(std::make_shared<GcsUpload>(without_scheme(path_))) {}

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
  /// Only a file of one piece can be sent again from its start.
  void send_piece(bool last) {
    const bool whole = !std::exchange(begun_, true) && last;
    const auto piece = std::make_shared<const std::vector<std::byte>>(std::exchange(piece_, {}));
    const auto append = [upload = upload_, piece, last](arrow::fs::FileSystem& system) {
      return upload->append(system, *piece, last);
    };
    retry_step(whole ? client_->retry_seconds() : 0, [&] {
      const arrow::Status status = client_->call<bool>({.patient = !whole}, append).status();
      if (GcsClient::is_missing(status))
        fail<NotFoundError>("cannot write '{}': its bucket or its upload does not exist", path_);
      client_->check(status, "write", path_);
    });
  }

  std::shared_ptr<GcsClient> client_;
  std::string path_;
  std::shared_ptr<GcsUpload> upload_;
  std::vector<std::byte> piece_;
  bool begun_ = false;
};

}  // namespace

std::unique_ptr<FileWriter> create_gcs_file(std::shared_ptr<GcsClient> client, std::string path) {
  return std::make_unique<GcsWriter>(std::move(client), std::move(path));
}

}  // namespace headrace::storage
