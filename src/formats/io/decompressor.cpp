#include "formats/io/decompressor.h"

#include <arrow/result.h>
#include <arrow/util/compression.h>

#include <algorithm>
#include <array>
#include <vector>

#include "core/arithmetic.h"
#include "core/column/cells.h"
#include "core/fail.h"
#include "core/thread/cancellation.h"
#include "formats/io/snappy.h"

namespace headrace::formats {
namespace {

constexpr int64_t kInputBytes = 256 * kKiB;

arrow::Compression::type arrow_codec(Compression compression) {
  switch (compression) {
    case Compression::kGzip:
      return arrow::Compression::GZIP;
    case Compression::kZstd:
      return arrow::Compression::ZSTD;
    case Compression::kBzip2:
      return arrow::Compression::BZ2;
    case Compression::kLz4:
      return arrow::Compression::LZ4_FRAME;
    default:
      return arrow::Compression::BROTLI;
  }
}

class StreamDecompressor : public Decompressor {
 public:
  StreamDecompressor(std::shared_ptr<const storage::File> file, storage::FileInfo info,
                     Compression compression)
      : file_(std::move(file)),
        info_(std::move(info)),
        codec_(checked(arrow::util::Codec::Create(arrow_codec(compression)))),
        stream_(checked(codec_->MakeDecompressor())) {}

  int64_t read(std::span<std::byte> out) override {
    int64_t filled = 0;
    while (filled < std::ssize(out)) {
      check_cancelled();
      if (unread_.empty()) refill();
      if (ended_) {
        // Streams may follow one another, and zeros may pad the last.
        if (unread_.empty() || unread_.front() == 0) break;
        stream_ = checked(codec_->MakeDecompressor());
      }
      const auto step = checked(stream_->Decompress(
          std::ssize(unread_), unread_.data(), std::min(std::ssize(out) - filled, kGiB),
          reinterpret_cast<uint8_t*>(out.data()) + filled));
      unread_ = unread_.subspan(step.bytes_read);
      filled += step.bytes_written;
      ended_ = stream_->IsFinished();
      if (!ended_ && step.bytes_read == 0 && step.bytes_written == 0) {
        fail<DataError>("'{}' is truncated: its {} stream stops early; fetch it again", info_.path,
                        codec_->name());
      }
    }
    return filled;
  }

 private:
  void refill() {
    input_.resize(std::min(kInputBytes, info_.size - offset_));
    if (!input_.empty()) file_->read(offset_, std::as_writable_bytes(std::span(input_)));
    offset_ += std::ssize(input_);
    unread_ = input_;
  }

  template <typename T>
  [[nodiscard]] T checked(arrow::Result<T> result) const {
    if (!result.ok()) {
      fail<DataError>("'{}' is damaged: {}; fetch it again", info_.path, result.status().message());
    }
    return std::move(result).ValueUnsafe();
  }

  std::shared_ptr<const storage::File> file_;
  storage::FileInfo info_;
  std::unique_ptr<arrow::util::Codec> codec_;
  std::shared_ptr<arrow::util::Decompressor> stream_;
  std::vector<uint8_t> input_;
  std::span<const uint8_t> unread_;
  int64_t offset_ = 0;
  bool ended_ = false;
};

/// Snappy has no stream: the whole file is one block.
class BlockDecompressor : public Decompressor {
 public:
  BlockDecompressor(const storage::File& file, const storage::FileInfo& info) {
    const Buffer block = allocate_buffer(info.size);
    file.read(0, block.as<std::byte>());
    const auto bytes = snappy::content_bytes(block.as<const std::byte>());
    if (bytes > 4 * kGiB) fail<DataError>("'{}' unpacks to over 4GiB, a shard's limit", info.path);
    if (bytes) content_ = allocate_buffer(*bytes + snappy::kSlackBytes).slice(0, *bytes);
    if (!bytes || !snappy::decompress(block.as<const std::byte>(), content_.data())) {
      fail<DataError>("'{}' is damaged: it is not Snappy data; fetch it again", info.path);
    }
  }

  int64_t read(std::span<std::byte> out) override {
    const int64_t bytes = std::min(std::ssize(out), content_.size());
    std::copy_n(content_.data(), bytes, out.begin());
    content_ = content_.slice(bytes, content_.size() - bytes);
    return bytes;
  }

 private:
  Buffer content_;
};

}  // namespace

Compression compression_of(Cell content) {
  const std::string_view start = text_of(content);
  if (start.starts_with("\x1f\x8b")) return Compression::kGzip;
  if (start.starts_with("\x28\xb5\x2f\xfd")) return Compression::kZstd;
  const bool bzip2 =
      start.size() >= 10 && start.starts_with("BZh") && start.substr(4, 6) == "1AY&SY";
  return bzip2 ? Compression::kBzip2 : Compression::kNone;
}

Compression compression_of(const storage::File& file, const storage::FileInfo& info) {
  std::array<std::byte, 10> magic{};
  const auto start = std::span(magic).first(std::min(info.size, std::ssize(magic)));
  file.read(0, start);
  return compression_of(start);
}

std::unique_ptr<Decompressor> decompress(std::shared_ptr<const storage::File> file,
                                         storage::FileInfo info, Compression compression) {
  if (compression == Compression::kSnappy) return std::make_unique<BlockDecompressor>(*file, info);
  return std::make_unique<StreamDecompressor>(std::move(file), std::move(info), compression);
}

int64_t decompressor_bytes(Compression compression, int64_t file_bytes) {
  if (compression == Compression::kNone) return 0;
  if (compression == Compression::kSnappy) return 4 * file_bytes;
  const int64_t window = compression == Compression::kGzip ? 64 * kKiB : 4 * kMiB;
  return std::min(kInputBytes, file_bytes) + window;
}

}  // namespace headrace::formats
