#include "storage/s3/writer.h"

#include <arrow/io/interfaces.h>
#include <arrow/util/future.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <stdexcept>
#include <tuple>
#include <utility>
#include <vector>

#include "core/thread/io_task.h"
#include "headrace/error.h"
#include "storage/s3/client.h"
#include "storage/s3/retry_strategy.h"
#include "storage/s3/uri.h"

namespace headrace::storage {
namespace {

/// Arrow's stream for one object. Its methods wait for the network, so they run on I/O threads.
/// Only `send_part` may run beside another call.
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

  /// Adds to the current part. If that fills it, this returns the step for `send_part`.
  S3Client::Step append(const std::vector<std::byte>& bytes) {
    const S3CallGuard call_guard;
    const S3RetryScope retry_scope(client_->settings().retry_seconds);
    if (!*stream_) {
      auto opened =
          client_->arrow_for(path_, call_guard).OpenOutputStream(without_scheme(path_), {});
      client_->check(opened.status(), "write", path_);
      *stream_ = *std::move(opened);
    }
    const arrow::Status written = (*stream_)->Write(bytes.data(), std::ssize(bytes));
    S3Client::Step step = S3Client::take_queued_step();
    client_->check(written, "write", path_);
    size_ += std::ssize(bytes);
    return step;
  }

  void send_part(S3Client::Step step) {
    const S3CallGuard call_guard;
    // NOLINTNEXTLINE(misc-const-correctness): Arrow's retry strategy writes to it.
    S3RetryScope retry_scope(client_->settings().retry_seconds);
    std::move(step)();
    if (retry_scope.gave_up()) has_failed_part_ = true;
  }

  /// Arrow tells why a part has failed only once no part is under way, so this tells sooner.
  [[nodiscard]] bool has_failed_part() const { return has_failed_part_; }

  /// Throws if a part has failed. All parts must have ended.
  void check_parts() {
    const S3CallGuard call_guard;
    client_->check((*stream_)->Flush(), "write", path_);
  }

  /// Sends the rest, and makes the object appear. All parts must have ended.
  void complete() {
    const S3CallGuard call_guard;
    const S3RetryScope retry_scope(client_->settings().retry_seconds);
    // `Close` would wait for the last part, which only this thread can send.
    const arrow::Future<> closing = (*stream_)->CloseAsync();
    S3Client::run_queued_step(call_guard);
    if (!closing.is_finished()) throw std::logic_error("an S3 upload is stuck");
    const arrow::Status& closed = closing.status();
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
  std::atomic<bool> has_failed_part_ = false;
  ForkGuard guard_;
  std::unique_ptr<Stream> stream_ = std::make_unique<Stream>();
};

class S3Writer : public FileWriter {
 public:
  explicit S3Writer(std::shared_ptr<Upload> upload) : upload_(std::move(upload)) {}

  void write(std::span<const std::byte> bytes) override {
    while (!bytes.empty()) {
      const auto taken = bytes.first(std::min(std::ssize(bytes), kPieceBytes - std::ssize(piece_)));
      piece_.insert(piece_.end(), taken.begin(), taken.end());
      bytes = bytes.subspan(taken.size());
      if (std::ssize(piece_) == kPieceBytes) hand_over_piece();
    }
  }

  void commit() override {
    hand_over_piece();
    wait_for_all_parts();
    run_interruptible([upload = upload_] { upload->complete(); });
  }

 private:
  /// A call that is abandoned goes on running, so it gets a copy of the caller's bytes, in pieces
  /// of this size. A piece fills at most one part.
  static constexpr int64_t kPieceBytes = kMiB;

  /// The step comes last, so that it is destroyed while the upload still holds the connections.
  struct Part {
    std::shared_ptr<Upload> upload;
    S3Client::Step step;
  };

  void hand_over_piece() {
    const auto part = std::make_shared<Part>(Part{.upload = upload_});
    run_interruptible(
        [part, bytes = std::exchange(piece_, {})] { part->step = part->upload->append(bytes); });
    if (!part->step) return;
    wait_until_sending(max_parts_at_once() - 1);
    sending_.emplace_back([part] { part->upload->send_part(std::move(part->step)); });
    ++parts_;
    if (upload_->has_failed_part()) wait_for_all_parts();
  }

  /// The limit grows with the file, so that the parts in memory stay a small share of it.
  [[nodiscard]] int64_t max_parts_at_once() const {
    return std::min<int64_t>(3 + (parts_ / 16), 16);
  }

  void wait_until_sending(int64_t parts) {
    for (; std::ssize(sending_) > parts; sending_.pop_front()) sending_.front().wait();
  }

  void wait_for_all_parts() {
    wait_until_sending(0);
    if (upload_->has_failed_part())
      run_interruptible([upload = upload_] { upload->check_parts(); });
  }

  std::shared_ptr<Upload> upload_;
  std::vector<std::byte> piece_;
  std::deque<IoTask> sending_;
  int64_t parts_ = 0;
};

}  // namespace

std::unique_ptr<FileWriter> create_s3_file(std::shared_ptr<S3Client> client, std::string path) {
  return std::make_unique<S3Writer>(std::make_shared<Upload>(std::move(client), std::move(path)));
}

}  // namespace headrace::storage
