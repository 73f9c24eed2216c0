#pragma once

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <arrow/result.h>

#include <cstdint>
#include <memory>

#include "core/arithmetic.h"
#include "core/memory/buffer_pool.h"
#include "storage/file_system.h"

namespace headrace::formats {

/// Wraps one of our buffers for Arrow, and keeps it alive for as long as the page is held.
class PageBuffer : public arrow::Buffer {
 public:
  explicit PageBuffer(headrace::Buffer bytes)
      : arrow::Buffer(bytes.as<const uint8_t>().data(), bytes.size()), bytes_(std::move(bytes)) {}

 private:
  headrace::Buffer bytes_;
};

/// One column chunk as the stream that Arrow's page reader takes. It holds one page at a time: what
/// a call returns is valid until the next. Our errors pass through Arrow as exceptions.
class ChunkStream : public arrow::io::InputStream {
 public:
  /// On reaching `jump.begin`, the stream goes on from `jump.end`.
  ChunkStream(std::shared_ptr<const storage::File> file, Range bytes, Range jump, BufferPool pool);

  /// The offset of the page header that was read last.
  [[nodiscard]] int64_t page_offset() const { return page_offset_; }

  arrow::Result<std::string_view> Peek(int64_t bytes) override;
  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t bytes) override;
  arrow::Result<int64_t> Read(int64_t bytes, void* out) override;
  [[nodiscard]] arrow::Result<int64_t> Tell() const override { return position_; }
  arrow::Status Close() override { return arrow::Status::OK(); }
  [[nodiscard]] bool closed() const override { return false; }

  /// Makes the next read return no data. Arrow skips a page by reading it, and this makes that
  /// free.
  void skip_page() { skipping_ = true; }

 private:
  std::string_view view(int64_t bytes);

  std::shared_ptr<const storage::File> file_;
  int64_t position_;
  int64_t end_;
  Range jump_;
  BufferPool pool_;
  int64_t page_offset_ = 0;
  bool skipping_ = false;
  Buffer buffer_;
  Range held_;
};

}  // namespace headrace::formats
