#include "formats/arrow/ipc_buffer.h"

#include <algorithm>

#include "core/limits.h"
#include "formats/arrow/ipc_message.h"

namespace headrace::formats {
namespace {

class FileFromOffset : public storage::File {
 public:
  FileFromOffset(std::shared_ptr<const storage::File> file, int64_t offset)
      : file_(std::move(file)), offset_(offset) {}

  void read(int64_t offset, std::span<std::byte> out) const override {
    file_->read(offset_ + offset, out);
  }

 private:
  std::shared_ptr<const storage::File> file_;
  int64_t offset_;
};

}  // namespace

std::unique_ptr<ByteStream> IpcBuffer::Reader::open() const {
  return std::make_unique<ByteStream>(std::make_shared<FileFromOffset>(file, stored.begin),
                                      storage::FileInfo{info->path, stored.size()}, compression,
                                      pool);
}

void IpcBuffer::bind(const IpcInput& input, Range stored, Compression compression) {
  if (!input.file) {
    data_ = input.mapping.data() + stored.begin;
    held_ = {0, stored.size()};
    return;
  }
  *this = {};
  if (stored.size() == 0) return;
  reader_ = std::make_unique<Reader>(input.file, input.info, *input.pool, stored, compression,
                                     compression == Compression::kNone ? stored.size() : -1);
}

int64_t IpcBuffer::size() {
  if (!reader_) return held_.size();
  Reader& reader = *reader_;
  if (reader.size >= 0) return reader.size;
  // A compressed buffer starts with its size, or with -1 if it was left as it is.
  int64_t size = 0;
  if (reader.stored.size() < int64_t{sizeof size}) throw IpcDamage("a buffer is too short");
  reader.file->read(reader.stored.begin, std::as_writable_bytes(std::span(&size, 1)));
  // Zstandard needs four bytes for a block of 128 KiB.
  if (size < -1 || size / (32 * kKiB) > reader.stored.size())
    throw IpcDamage("a buffer has an impossible size");
  reader.stored.begin += sizeof size;
  if (size == -1) reader.compression = Compression::kNone;
  reader.size = size == -1 ? reader.stored.size() : size;
  return reader.size;
}

void IpcBuffer::load_all() {
  if (!reader_) return;
  release();
  whole_ = reader_->pool.allocate(size());
  reader_->open()->read(whole_.as<std::byte>());
  data_ = whole_.data();
  held_ = {0, whole_.size()};
  reader_.reset();
}

void IpcBuffer::release() {
  if (!reader_) return;
  reader_->stream.reset();
  held_ = {};
}

void IpcBuffer::move_to(int64_t offset, int64_t bytes) {
  if (offset < 0 || bytes < 0 || bytes > size() - offset)
    throw IpcDamage("an offset lies outside its buffer");
  if (bytes > kMaxRowBytes) throw IpcDamage("a value is over the limit of 2 GiB");
  if (offset < held_.begin) {
    load_all();
    return;
  }
  if (!reader_->stream) reader_->stream = reader_->open();
  reader_->stream->seek(offset);
  const Cell window = reader_->stream->view(std::clamp(kWindowBytes, bytes, size() - offset));
  data_ = window.data();
  held_ = {offset, offset + std::ssize(window)};
}

}  // namespace headrace::formats
