#include "storage/s3/writer.h"

#include <algorithm>
#include <deque>
#include <pugixml.hpp>
#include <sstream>
#include <thread>
#include <utility>

#include "core/fail.h"
#include "core/memory/buffer_pool.h"
#include "core/percent_encoding.h"
#include "core/thread/cancellation.h"
#include "core/thread/io_task.h"
#include "headrace/interrupt.h"
#include "storage/remote/retrier.h"
#include "storage/s3/client.h"
#include "storage/s3/errors.h"

namespace headrace::storage {
namespace {

/// The requests that write one object. Each is retried on its own. Thread-safe.
struct Upload {
  /// Sends the whole object, or with a `query`, one part. Returns its ETag.
  [[nodiscard]] std::string put(std::string_view query, std::span<const std::byte> bytes) const {
    return retried([&] {
      const HttpResponse response = send("PUT", query, bytes);
      client->check(response, "write", path);
      return std::string(response.header("etag"));
    });
  }

  /// Begins an upload in parts, and returns the query that names it.
  [[nodiscard]] std::string begin() const {
    return retried([&] {
      const HttpResponse response = send("POST", "uploads=", {});
      pugi::xml_document document;
      document.load_buffer(response.body.data(), response.body.size());
      const std::string_view id = document.document_element().child_value("UploadId");
      if (!response.ok() || id.empty()) client->fail_for(response, "write", path);
      return "uploadId=" + percent_encoded(id);
    });
  }

  void complete(const std::string& query, const std::string& parts, int64_t size) const {
    retried([&] {
      const HttpResponse response = send("POST", query, std::as_bytes(std::span(parts)));
      // S3 sends status 200 before it has joined the parts, and may then still fail.
      if (response.ok() &&
          response.body.find("<CompleteMultipartUploadResult") != std::string::npos)
        return;
      // If the answer to an earlier attempt was lost, this one finds the upload gone.
      if (S3Error(response).code == "NoSuchUpload") {
        const HttpResponse object = send("HEAD", "", {});
        if (object.ok() && object.file_bytes == size) return;
        if (object.status != 404) client->check(object, "write", path);
      }
      client->fail_for(response, "write", path);
    });
  }

  [[nodiscard]] HttpResponse send(std::string_view method, std::string_view query,
                                  std::span<const std::byte> body) const {
    HttpRequest request{.method = method, .body = body};
    return client->send(path, query, request);
  }

  template <typename Call>
  auto retried(const Call& call) const -> decltype(call()) {
    return retry_step(client->settings().retry_seconds, call);
  }

  std::shared_ptr<S3Client> client;
  std::string path;
};

class S3Writer : public FileWriter {
 public:
  explicit S3Writer(Upload upload) : upload_(std::move(upload)) {}
  S3Writer(const S3Writer&) = delete;
  S3Writer& operator=(const S3Writer&) = delete;

  // The parts of an unfinished upload are paid for until it is aborted. That takes a thread of its
  // own, because this one may have been cancelled.
  ~S3Writer() override {
    sending_.clear();
    if (upload_query_.empty() || guard_.forked()) return;
    try {
      const std::jthread abort([this] {
        const InterruptScope scope([watch = Stopwatch()] {
          constexpr double kMaxSeconds = 2;
          if (watch.seconds() > kMaxSeconds) throw Cancelled();
        });
        try {
          std::ignore = upload_.send("DELETE", upload_query_, {});
        } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
        }
      });
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
    }
  }

  void write(std::span<const std::byte> bytes) override {
    while (!bytes.empty()) {
      if (filled_ == 0) part_ = allocate_buffer(kS3PartBytes);
      const auto taken = bytes.first(std::min(std::ssize(bytes), kS3PartBytes - filled_));
      std::ranges::copy(taken, part_.data() + filled_);
      filled_ += std::ssize(taken);
      size_ += std::ssize(taken);
      bytes = bytes.subspan(taken.size());
      if (filled_ == kS3PartBytes) send_part();
    }
  }

  void commit() override {
    if (upload_query_.empty()) {
      std::ignore = upload_.put("", {part_.data(), static_cast<size_t>(filled_)});
      return;
    }
    if (filled_ > 0) send_part();
    wait_until_sending(0);
    upload_.complete(upload_query_, list_of_parts(), size_);
    upload_query_.clear();
  }

 private:
  void send_part() {
    if (upload_query_.empty()) upload_query_ = upload_.begin();
    wait_until_sending(max_parts_at_once() - 1);
    const auto tag = tags_.emplace_back(std::make_shared<std::string>());
    sending_.emplace_back([upload = upload_, tag, part = std::exchange(part_, {}),
                           bytes = static_cast<size_t>(std::exchange(filled_, 0)),
                           query = fmt::format("partNumber={}&{}", tags_.size(), upload_query_)] {
      *tag = upload.put(query, {part.data(), bytes});
    });
  }

  /// The limit grows with the file, so that the parts in memory stay a small share of it.
  [[nodiscard]] int64_t max_parts_at_once() const {
    return std::min<int64_t>(3 + (std::ssize(tags_) / 16), 16);
  }

  void wait_until_sending(int64_t parts) {
    for (; std::ssize(sending_) > parts; sending_.pop_front()) sending_.front().wait();
  }

  [[nodiscard]] std::string list_of_parts() const {
    pugi::xml_document document;
    pugi::xml_node parts = document.append_child("CompleteMultipartUpload");
    parts.append_attribute("xmlns") = "http://s3.amazonaws.com/doc/2006-03-01/";
    for (size_t i = 0; i < tags_.size(); ++i) {
      pugi::xml_node part = parts.append_child("Part");
      part.append_child("ETag").text() = tags_[i]->c_str();
      part.append_child("PartNumber").text() = i + 1;
    }
    std::ostringstream text;
    document.save(text, "", pugi::format_raw);
    return text.str();
  }

  Upload upload_;
  std::string upload_query_;  ///< It is empty unless an upload in parts is under way.
  Buffer part_;
  int64_t filled_ = 0;
  int64_t size_ = 0;
  std::vector<std::shared_ptr<std::string>> tags_;  ///< Each part's task sets its own.
  std::deque<IoTask> sending_;
  ForkGuard guard_;
};

}  // namespace

std::unique_ptr<FileWriter> create_s3_file(std::shared_ptr<S3Client> client, std::string path) {
  return std::make_unique<S3Writer>(Upload{std::move(client), std::move(path)});
}

}  // namespace headrace::storage
