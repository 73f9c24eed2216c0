#include "formats/parquet/decode/chunk_stream.h"

#include <algorithm>
#include <cstring>

#include "core/memory/buffer_pool.h"
#include "formats/parquet/footer.h"

namespace headrace::formats {

ChunkStream::ChunkStream(std::shared_ptr<const storage::File> file, Range bytes, Range jump,
                         BufferPool pool)
    : file_(std::move(file)),
      position_(bytes.begin),
      end_(bytes.end),
      jump_(jump),
      pool_(std::move(pool)) {}

std::string_view ChunkStream::view(int64_t bytes) {
  bytes = std::min(bytes, end_ - position_);
  if (position_ + bytes > held_.end) {
    // Reading a little further brings the next page's header along.
    const int64_t wanted =
        std::min(bytes + (bytes > kPageHeaderBytes ? kPageHeaderBytes : 0), end_ - position_);
    const int64_t kept = std::max<int64_t>(held_.end - position_, 0);
    const Buffer old = buffer_;
    // A dictionary page can be far larger than the pages after it. Shrink the buffer, so that the
    // next column can reuse the large one.
    if (wanted > buffer_.size() || (bytes > kPageHeaderBytes && wanted < buffer_.size() / 2)) {
      buffer_ = pool_.allocate(wanted + (wanted / 16));
    }
    if (kept > 0) std::memmove(buffer_.data(), old.data() + (position_ - held_.begin), kept);
    held_ = {position_, position_ + kept};
    file_->read(held_.end, buffer_.as<std::byte>().subspan(kept, wanted - kept));
    held_.end = position_ + wanted;
  }
  if (bytes == 0) return {};
  return {reinterpret_cast<const char*>(buffer_.data()) + (position_ - held_.begin),
          static_cast<size_t>(bytes)};
}

arrow::Result<std::string_view> ChunkStream::Peek(int64_t bytes) {
  if (position_ == jump_.begin) position_ = jump_.end;
  page_offset_ = position_;
  skipping_ = false;
  return view(bytes);
}

arrow::Result<std::shared_ptr<arrow::Buffer>> ChunkStream::Read(int64_t bytes) {
  const std::string_view data = skipping_ ? std::string_view() : view(bytes);
  skipping_ = false;
  position_ = std::min(end_, position_ + bytes);
  return std::make_shared<arrow::Buffer>(data);
}

arrow::Result<int64_t> ChunkStream::Read(int64_t bytes, void* out) {
  const std::string_view data = view(bytes);
  std::ranges::copy(data, static_cast<char*>(out));
  position_ += std::ssize(data);
  return std::ssize(data);
}

}  // namespace headrace::formats
