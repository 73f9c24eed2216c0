#include "formats/byte_stream.h"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <vector>

#include "core/cancellation.h"
#include "core/fail.h"

namespace headrace {

struct ByteStream::Inflater {
  Inflater() {
    constexpr int kGzipOnly = 16;
    if (inflateInit2(&stream, kGzipOnly + MAX_WBITS) != Z_OK) throw std::bad_alloc();
  }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream); }

  z_stream stream{};
  std::vector<std::byte> input;
  bool member_ended = false;
};

ByteStream::ByteStream(std::shared_ptr<const File> file, FileInfo info)
    : file_(std::move(file)), info_(std::move(info)) {
  std::array<std::byte, 2> magic{};
  if (info_.size >= 2) file_->read(0, magic);
  if (magic == std::array{std::byte{0x1f}, std::byte{0x8b}}) {
    inflater_ = std::make_unique<Inflater>();
  }
}

ByteStream::~ByteStream() = default;

size_t ByteStream::inflate_into(std::span<std::byte> out) {
  z_stream& stream = inflater_->stream;
  size_t filled = 0;
  while (filled < out.size()) {
    check_cancelled();
    if (stream.avail_in == 0) {
      if (offset_ == info_.size && inflater_->member_ended) break;
      if (offset_ == info_.size) {
        fail<DataError>("'{}' is truncated: its gzip stream stops early; fetch it again",
                        info_.path);
      }
      inflater_->input.resize(std::min(kBufferBytes, info_.size - offset_));
      file_->read(offset_, inflater_->input);
      offset_ += std::ssize(inflater_->input);
      stream.next_in = reinterpret_cast<Bytef*>(inflater_->input.data());
      stream.avail_in = static_cast<uInt>(inflater_->input.size());
    }
    if (inflater_->member_ended) {
      if (*stream.next_in == 0) break;  // Padding, which gzip allows after the last member.
      inflateReset(&stream);
    }
    const auto wanted = static_cast<uInt>(std::min<size_t>(out.size() - filled, kBufferBytes));
    stream.next_out = reinterpret_cast<Bytef*>(out.data() + filled);
    stream.avail_out = wanted;
    const int status = inflate(&stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END) {
      fail<DataError>("'{}' is damaged: gzip reports '{}'; fetch it again", info_.path,
                      stream.msg != nullptr ? stream.msg : zError(status));
    }
    inflater_->member_ended = status == Z_STREAM_END;
    filled += wanted - stream.avail_out;
  }
  return filled;
}

void ByteStream::read(std::span<std::byte> out) {
  if (!compressed()) {
    file_->read(offset_, out);
    offset_ += std::ssize(out);
  } else if (inflate_into(out) < out.size()) {
    fail<DataError>("'{}' is truncated: its content stops early; fetch it again", info_.path);
  }
}

void ByteStream::skip(int64_t bytes) {
  if (!compressed()) {
    offset_ += bytes;
    return;
  }
  std::vector<std::byte> waste(std::min(bytes, kBufferBytes));
  for (; bytes > 0; bytes -= kBufferBytes) {
    read(std::span(waste).first(std::min(bytes, kBufferBytes)));
  }
}

bool ByteStream::at_end() {
  std::array<std::byte, 1> more{};
  return compressed() ? inflate_into(more) == 0 : offset_ == info_.size;
}

}  // namespace headrace
