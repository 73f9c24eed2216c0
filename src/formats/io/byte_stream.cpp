#include "formats/io/byte_stream.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <stdexcept>

#include "core/fail.h"
#include "storage/remote/prefetched_file.h"

namespace headrace::formats {
namespace {

storage::ReadRange read_range_of(Range bytes) {
  return {.bytes = bytes, .wanted = bytes, .read_bytes = ByteStream::kBufferBytes};
}

}  // namespace

ByteStream::ByteStream(std::shared_ptr<const storage::File> file, storage::FileInfo info,
                       Compression compression, BufferPool pool)
    : file_(std::move(file)), info_(std::move(info)), pool_(std::move(pool)) {
  if (compression != Compression::kNone) decompressor_ = decompress(file_, info_, compression);
}

ByteStream ByteStream::through(const storage::FileSet& files, size_t index, Compression compression,
                               Range wanted, const BufferPool& pool) {
  const storage::FileInfo& info = files.files[index];
  std::shared_ptr<const storage::File> file = files.open(index);
  const Range bytes = compression == Compression::kNone
                          ? Range{wanted.begin, std::min(wanted.end, info.size)}
                          : Range{0, info.size};
  if (files.file_system->remote() && bytes.size() > 0) {
    file = storage::prefetch(file, info.size, std::array{read_range_of(bytes)}, pool).front();
  }
  ByteStream stream(file, info, compression, pool);
  stream.seek(wanted.begin);
  return stream;
}

int64_t ByteStream::memory_bytes(const storage::FileSet& files, size_t index,
                                 Compression compression) {
  const int64_t size = files.files[index].size;
  const int64_t fetched =
      files.file_system->remote() && size > 0
          ? storage::FetchPlan(std::array{read_range_of({0, size})}, size).memory_bytes
          : 0;
  return fetched + (128 * kKiB) + decompressor_bytes(compression, size);
}

int64_t ByteStream::hold(int64_t bytes) {
  if (position_ >= held_.begin && position_ + bytes <= held_.end) return bytes;
  int64_t wanted = std::max(bytes, compressed() ? 64 * kKiB : 4 * kKiB);
  if (!compressed()) wanted = std::clamp<int64_t>(info_.size - position_, 0, wanted);
  const int64_t kept = position_ >= held_.begin ? std::max<int64_t>(held_.end - position_, 0) : 0;
  const Buffer old = buffer_;
  if (wanted > buffer_.size()) buffer_ = pool_.allocate(wanted);
  if (kept > 0) std::memmove(buffer_.data(), old.data() + (position_ - held_.begin), kept);
  const auto space = buffer_.as<std::byte>().first(wanted);
  int64_t filled = wanted;
  if (compressed()) {
    if (position_ < held_.begin) throw std::logic_error("a compressed stream was asked to go back");
    for (int64_t done = held_.end; done < position_; done += wanted) {
      const int64_t part = std::min(wanted, position_ - done);
      require(decompressor_->read(space.first(part)), part);
    }
    filled = kept + decompressor_->read(space.subspan(kept));
  } else if (wanted > kept) {
    file_->read(position_ + kept, space.subspan(kept));
  }
  held_ = {position_, position_ + filled};
  return std::min(bytes, filled);
}

void ByteStream::require(int64_t got, int64_t wanted) const {
  if (got < wanted) {
    fail<DataError>("'{}' is truncated: its content stops early; fetch it again", info_.path);
  }
}

void ByteStream::expect(int64_t bytes) {
  require(hold(bytes), bytes);
}

std::span<const std::byte> ByteStream::view_at_most(int64_t bytes) {
  if (bytes == 0) return {};
  bytes = hold(bytes);
  position_ += bytes;
  return buffer_.as<const std::byte>().subspan(position_ - bytes - held_.begin, bytes);
}

std::span<const std::byte> ByteStream::view(int64_t bytes) {
  const auto content = view_at_most(bytes);
  require(std::ssize(content), bytes);
  return content;
}

int64_t ByteStream::read_at_most(std::span<std::byte> out) {
  if (compressed()) {
    const auto part = view_at_most(std::min(std::ssize(out), kBufferBytes / 8));
    return std::ranges::copy(part, out.begin()).out - out.begin();
  }
  const int64_t bytes = std::clamp<int64_t>(info_.size - position_, 0, std::ssize(out));
  if (bytes > 0) file_->read(position_, out.first(bytes));
  position_ += bytes;
  return bytes;
}

void ByteStream::read(std::span<std::byte> out) {
  while (!out.empty()) {
    const auto part = view(std::min(std::ssize(out), kBufferBytes / 8));
    std::ranges::copy(part, out.begin());
    out = out.subspan(part.size());
  }
}

}  // namespace headrace::formats
