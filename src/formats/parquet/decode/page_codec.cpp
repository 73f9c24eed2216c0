#include "formats/parquet/decode/page_codec.h"

#include <arrow/util/compression.h>
#include <parquet/exception.h>
#include <parquet/types.h>
#include <zstd.h>

#include <algorithm>
#include <map>
#include <memory>
#include <new>

#include "formats/io/snappy.h"

namespace headrace::formats {
namespace {

/// Arrow makes a new context for each page, and a wide table has many small pages.
int64_t decompress_zstd(Cell block, std::span<std::byte> out) {
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                                  &ZSTD_freeDCtx);
  if (!context) throw std::bad_alloc();
  const size_t bytes =
      ZSTD_decompressDCtx(context.get(), out.data(), out.size(), block.data(), block.size());
  if (ZSTD_isError(bytes) != 0) throw parquet::ParquetException("zstd: ", ZSTD_getErrorName(bytes));
  return static_cast<int64_t>(bytes);
}

int64_t decompress_with_arrow(int codec, Cell block, std::span<std::byte> out) {
  thread_local std::map<int, std::unique_ptr<arrow::util::Codec>> codecs;
  std::unique_ptr<arrow::util::Codec>& kept = codecs[codec];
  if (!kept) kept = parquet::GetCodec(static_cast<arrow::Compression::type>(codec));
  const arrow::Result<int64_t> bytes =
      kept->Decompress(std::ssize(block), reinterpret_cast<const uint8_t*>(block.data()),
                       std::ssize(out), reinterpret_cast<uint8_t*>(out.data()));
  if (bytes.ok()) return *bytes;
  kept.reset();
  throw parquet::ParquetException(bytes.status().message());
}

}  // namespace

Buffer decompress_page(int codec, Cell stored, int64_t plain_bytes, int64_t content_bytes,
                       const BufferPool& pool) {
  if (plain_bytes > std::min(std::ssize(stored), content_bytes))
    throw parquet::ParquetException("a page is too short");
  const Cell block = stored.subspan(plain_bytes);
  const int64_t wanted = content_bytes - plain_bytes;
  const auto require_length = [wanted](int64_t bytes) {
    if (bytes != wanted)
      throw parquet::ParquetException("a page is not as long as its header says");
  };
  const bool is_snappy = codec == arrow::Compression::SNAPPY;
  if (block.empty() || is_snappy)
    require_length(block.empty() ? 0 : snappy::content_bytes(block).value_or(-1));
  Buffer content = pool.allocate(content_bytes + snappy::kSlackBytes).slice(0, content_bytes);
  std::copy_n(stored.data(), plain_bytes, content.data());
  if (wanted == 0) return content;
  const std::span<std::byte> out = content.as<std::byte>().subspan(plain_bytes);
  if (!is_snappy) {
    require_length(codec == arrow::Compression::ZSTD ? decompress_zstd(block, out)
                                                     : decompress_with_arrow(codec, block, out));
  } else if (!snappy::decompress(block, out.data())) {
    throw parquet::ParquetException("a page is not Snappy data");
  }
  return content;
}

}  // namespace headrace::formats
