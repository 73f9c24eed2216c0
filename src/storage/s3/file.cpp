#include "storage/s3/file.h"

#include <arrow/io/interfaces.h>

#include <algorithm>

#include "core/arithmetic.h"
#include "core/thread/io_task.h"
#include "storage/s3/client.h"
#include "storage/s3/uri.h"

namespace headrace::storage {
namespace {

/// The minimum size of a read's buffer. The AWS SDK writes an error's text where the data would go,
/// and loses the error if the text does not fit, or if anything but zeros follows it.
constexpr int64_t kErrorBytes = 4 * kKiB;

/// A read to the end asks for this many bytes past the listed size. They arrive only if the object
/// has grown.
constexpr int64_t kBeyondBytes = 8;

struct Object {
  /// Returns the number of bytes to request, in order to get `bytes` from `offset`.
  [[nodiscard]] int64_t request_bytes(int64_t offset, int64_t bytes) const {
    bytes = std::max(bytes, kErrorBytes);
    const int64_t left = info.size - offset;
    return bytes < left ? bytes : std::max(bytes, left + kBeyondBytes);
  }

  /// Reads, and detects an object whose size has changed. Arrow reports every read as complete and
  /// hides the size, so sentinel bytes are put at the expected end and just after it, to see how
  /// far the response reached. The data's last byte may equal one sentinel, so the read is then
  /// repeated with another.
  void fetch(int64_t offset, std::span<std::byte> out) const {
    const int64_t expected = std::min(std::ssize(out), info.size - offset);
    const auto beyond = out.subspan(expected, std::min(std::ssize(out) - expected, kBeyondBytes));
    for (const std::byte sentinel : {std::byte{0xa7}, std::byte{0x9b}}) {
      std::ranges::fill(out.first(kErrorBytes), std::byte{0});
      std::ranges::fill(beyond, sentinel);
      out[expected - 1] = sentinel;
      get(offset, out);
      if (std::ranges::count(beyond, sentinel) != std::ssize(beyond)) break;
      if (out[expected - 1] != sentinel) return;
    }
    fail_changed(info);
  }

  void get(int64_t offset, std::span<std::byte> out) const {
    // Given a size, Arrow sends no HEAD request. Given this size, it does not shorten the read.
    arrow::fs::FileInfo sized(without_scheme(info.path), arrow::fs::FileType::File);
    sized.set_size(offset + std::ssize(out));
    const S3CallGuard call_guard;
    const auto file = client->arrow_for(info.path, call_guard).OpenInputFile(sized);
    client->check(file.status(), "read", info.path);
    const auto read = (*file)->ReadAt(offset, std::ssize(out), out.data());
    if (!read.ok() && S3Error(read.status().message()).cause == S3Error::Cause::kRange) {
      fail_changed(info);
    }
    client->check(read.status(), "read", info.path);
  }

  std::shared_ptr<S3Client> client;
  FileInfo info;
};

class S3File : public File {
 public:
  explicit S3File(Object object) : object_(std::make_shared<const Object>(std::move(object))) {}

  void read(int64_t offset, std::span<std::byte> out) const override {
    check_range(object_->info, offset, std::ssize(out));
    if (out.empty()) return;
    const int64_t bytes = object_->request_bytes(offset, std::ssize(out));
    if (on_io_thread() && bytes == std::ssize(out)) {
      object_->fetch(offset, out);
      return;
    }
    // An abandoned request goes on writing, so it needs a buffer of its own and cannot use `out`.
    const std::shared_ptr<std::byte[]> own(new std::byte[bytes]);
    run_interruptible([object = object_, offset, own, bytes] {
      object->fetch(offset, std::span(own.get(), bytes));
    });
    std::copy_n(own.get(), out.size(), out.begin());
  }

 private:
  std::shared_ptr<const Object> object_;
};

}  // namespace

std::unique_ptr<File> open_s3_file(std::shared_ptr<S3Client> client, const FileInfo& info) {
  return std::make_unique<S3File>(Object{std::move(client), info});
}

}  // namespace headrace::storage
