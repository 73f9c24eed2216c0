#include "storage/gcs/file.h"

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <arrow/util/key_value_metadata.h>

#include <cstring>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "storage/gcs/client.h"
#include "storage/remote/bucket_path.h"

namespace headrace::storage {
namespace {

using ArrowBytes = std::shared_ptr<arrow::Buffer>;

/// Google unpacks such an object as it sends it, whatever range was asked for.
void refuse_gzip_encoding(arrow::io::InputStream& stream, const FileInfo& file) {
  const auto metadata = stream.ReadMetadata().ValueOr(nullptr);
  if (metadata && metadata->Get("Content-Encoding").ValueOr("") == "gzip") {
    fail<IoError>(
        "cannot read '{}': it is stored with Content-Encoding gzip, and such an object cannot be "
        "read in parts; upload it again without that, as a plain or a .gz file",
        file.path);
  }
}

class GcsFile : public File {
 public:
  GcsFile(std::shared_ptr<const GcsReader> reader, FileInfo info)
      : reader_(std::move(reader)), info_(std::move(info)) {}

  void read(int64_t offset, std::span<std::byte> out) const override {
    check_range(info_, offset, std::ssize(out));
    if (!out.empty()) reader_->read(info_, offset, out);
  }

 private:
  std::shared_ptr<const GcsReader> reader_;
  FileInfo info_;
};

}  // namespace

void GcsReader::read_within_whole(const FileInfo& file, int64_t offset,
                                  std::span<std::byte> out) const {
  const auto whole = client_->call<ArrowBytes>(
      {.bytes = file.size}, [file](arrow::fs::FileSystem& system) -> arrow::Result<ArrowBytes> {
        ARROW_ASSIGN_OR_RAISE(const auto stream,
                              system.OpenInputStream(std::string(without_scheme(file.path))));
        // The last byte comes only if the object has grown.
        ARROW_ASSIGN_OR_RAISE(ArrowBytes bytes, stream->Read(file.size + 1));
        if (bytes->size() == file.size) return bytes;
        refuse_gzip_encoding(*stream, file);
        fail_changed(file);
      });
  client_->check(whole.status(), "read", file.path);
  std::memcpy(out.data(), (*whole)->data() + offset, out.size());
}

GcsReader::Opened GcsReader::open(const FileInfo& file) const {
  const auto opened = client_->call<Opened>(
      {.bytes = 0}, [file](arrow::fs::FileSystem& system) -> arrow::Result<Opened> {
        ARROW_ASSIGN_OR_RAISE(auto input,
                              system.OpenInputFile(std::string(without_scheme(file.path))));
        if (input->GetSize().ValueOr(-1) != file.size) fail_changed(file);
        refuse_gzip_encoding(*input, file);
        // Any use of Arrow's file begins a download of the whole object, and only `Tell` says why
        // that has failed. Reading the last byte then ends the download, and frees its connection.
        ARROW_RETURN_NOT_OK(input->Tell());
        ARROW_RETURN_NOT_OK(input->Seek(file.size - 1));
        ARROW_RETURN_NOT_OK(input->Read(2));
        return Opened(new Opened::element_type(std::move(input)), GuardedDelete());
      });
  client_->check(opened.status(), "read", file.path);
  return *opened;
}

void GcsReader::read(const FileInfo& file, int64_t offset, std::span<std::byte> out) const {
  constexpr int64_t kMaxUnwantedBytes = 256 * kKiB;
  const int64_t bytes = std::ssize(out);
  if (file.size - bytes <= kMaxUnwantedBytes) return read_within_whole(file, offset, out);
  const Opened opened = *opened_.get(
      fmt::format("{} {} {}", file.size, file.modified_ns, file.path), [&] { return open(file); });
  const auto part = client_->call<ArrowBytes>({.bytes = bytes}, [=](arrow::fs::FileSystem& system) {
    arrow::Result<ArrowBytes> read = (*opened)->ReadAt(offset, bytes);
    const bool replaced = GcsClient::is_missing(read.status()) &&
                          system.OpenInputFile(std::string(without_scheme(file.path))).ok();
    if (replaced || (read.ok() && (*read)->size() != bytes)) fail_changed(file);
    return read;
  });
  client_->check(part.status(), "read", file.path);
  std::memcpy(out.data(), (*part)->data(), out.size());
}

std::unique_ptr<File> open_gcs_file(std::shared_ptr<const GcsReader> reader, const FileInfo& info) {
  return std::make_unique<GcsFile>(std::move(reader), info);
}

}  // namespace headrace::storage
