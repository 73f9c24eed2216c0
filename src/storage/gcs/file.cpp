#include "storage/gcs/file.h"

#include <arrow/io/interfaces.h>

#include <algorithm>
#include <array>

#include "core/thread/io_task.h"
#include "storage/gcs/client.h"
#include "storage/remote/bucket_path.h"

namespace headrace::storage {
namespace {

class GcsObject {
 public:
  GcsObject(std::shared_ptr<GcsClient> client, FileInfo info)
      : client_(std::move(client)), info_(std::move(info)), name_(without_scheme(info_.path)) {}

  [[nodiscard]] const FileInfo& info() const { return info_; }

  void fetch(int64_t offset, std::span<std::byte> out) const {
    Opened& opened = *opened_.with([](auto& known) {
      if (!known) known.reset(new Opened);
      return known.get();
    });
    const arrow::Status status = client_->call([&](arrow::fs::FileSystem& system) {
      if (std::ssize(out) < info_.size) return read_part(system, opened, offset, out);
      ARROW_ASSIGN_OR_RAISE(const auto stream, system.OpenInputStream(name_));
      return read_to_end(*stream, out);
    });
    client_->check(status, "read", info_.path);
  }

 private:
  /// Arrow's file reads the generation of the object that it found when it was opened.
  struct Opened {
    std::mutex mutex;
    std::shared_ptr<arrow::io::RandomAccessFile> file;
  };

  arrow::Status read_to_end(arrow::io::InputStream& stream, std::span<std::byte> out) const {
    std::byte beyond{};
    ARROW_ASSIGN_OR_RAISE(const int64_t bytes, stream.Read(std::ssize(out), out.data()));
    ARROW_ASSIGN_OR_RAISE(const int64_t more, stream.Read(1, &beyond));
    if (bytes != std::ssize(out) || more > 0) fail_changed(info_);
    return arrow::Status::OK();
  }

  arrow::Status read_part(arrow::fs::FileSystem& system, Opened& opened, int64_t offset,
                          std::span<std::byte> out) const {
    std::unique_lock lock(opened.mutex);
    if (!opened.file) {
      ARROW_ASSIGN_OR_RAISE(auto file, system.OpenInputFile(name_));
      if (file->GetSize().ValueOr(-1) != info_.size) fail_changed(info_);
      // `ReadAt` would begin to download the whole object, unless the file has a position already.
      std::array<std::byte, 1> last{};
      const bool reaches_end = offset + std::ssize(out) == info_.size;
      ARROW_RETURN_NOT_OK(file->Seek(reaches_end ? offset : info_.size - 1));
      ARROW_RETURN_NOT_OK(read_to_end(*file, reaches_end ? out : last));
      opened.file = std::move(file);
      if (reaches_end) return arrow::Status::OK();
    }
    lock.unlock();
    const arrow::Result<int64_t> bytes = opened.file->ReadAt(offset, std::ssize(out), out.data());
    if (GcsClient::is_missing(bytes.status()) && system.OpenInputFile(name_).ok())
      fail_changed(info_);
    if (bytes.ok() && *bytes != std::ssize(out)) fail_changed(info_);
    return bytes.status();
  }

  std::shared_ptr<GcsClient> client_;
  FileInfo info_;
  std::string name_;
  LockedCache<std::unique_ptr<Opened, GuardedDelete>> opened_;
};

class GcsFile : public File {
 public:
  explicit GcsFile(std::shared_ptr<const GcsObject> object) : object_(std::move(object)) {}

  void read(int64_t offset, std::span<std::byte> out) const override {
    check_range(object_->info(), offset, std::ssize(out));
    if (out.empty()) return;
    if (on_io_thread()) return object_->fetch(offset, out);
    // An abandoned request goes on writing, so it needs a buffer of its own and cannot use `out`.
    const std::shared_ptr<std::byte[]> own(new std::byte[out.size()]);
    run_interruptible([object = object_, offset, own, bytes = out.size()] {
      object->fetch(offset, std::span(own.get(), bytes));
    });
    std::copy_n(own.get(), out.size(), out.begin());
  }

 private:
  std::shared_ptr<const GcsObject> object_;
};

}  // namespace

std::unique_ptr<File> open_gcs_file(std::shared_ptr<GcsClient> client, const FileInfo& info) {
  return std::make_unique<GcsFile>(std::make_shared<GcsObject>(std::move(client), info));
}

}  // namespace headrace::storage
