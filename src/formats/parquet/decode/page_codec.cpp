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
ZSTD_DCtx* zstd_context() {
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                                  &ZSTD_freeDCtx);
  if (!context) throw std::bad_alloc();
  return context.get();
}

int64_t decompress_zstd(Cell block, std::span<std::byte> out) {
  const size_t bytes =
      ZSTD_decompressDCtx(zstd_context(), out.data(), out.size(), block.data(), block.size());
  if (ZSTD_isError(bytes) != 0) throw parquet::ParquetException("zstd: ", ZSTD_getErrorName(bytes));
  return static_cast<int64_t>(bytes);
}

/// Returns whether the block's first frame has filled `out`.
bool decompress_zstd_start(Cell block, std::span<std::byte> out) {
  ZSTD_inBuffer from{block.data(), block.size(), 0};
  ZSTD_outBuffer to{out.data(), out.size(), 0};
  ZSTD_DCtx_reset(zstd_context(), ZSTD_reset_session_only);
  return ZSTD_isError(ZSTD_decompressStream(zstd_context(), &to, &from)) == 0 && to.pos == to.size;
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

Buffer decompress_page(int codec, const PageHeader& header, Cell stored, int64_t wanted_bytes,
                       const BufferPool& pool) {
  const int64_t plain_bytes = int64_t{header.definition_bytes} + header.repetition_bytes;
  if (plain_bytes > std::min<int64_t>(std::ssize(stored), header.content_bytes))
    throw parquet::ParquetException("a page is too short");
  const Cell block = stored.subspan(plain_bytes);
  const auto require_length = [&](int64_t bytes) {
    if (plain_bytes + bytes != header.content_bytes)
      throw parquet::ParquetException("a page is not as long as its header says");
  };
  const bool is_snappy = codec == arrow::Compression::SNAPPY;
  const bool is_zstd = codec == arrow::Compression::ZSTD;
  if (block.empty() || is_snappy)
    require_length(block.empty() ? 0 : snappy::content_bytes(block).value_or(-1));
  const Buffer room = pool.allocate(header.content_bytes + snappy::kSlackBytes);
  std::copy_n(stored.data(), plain_bytes, room.data());
  const std::span out(room.data() + plain_bytes, header.content_bytes - plain_bytes);
  const int64_t wanted = std::clamp<int64_t>(wanted_bytes - plain_bytes, 0, std::ssize(out));
  if (wanted > 0 && is_snappy) {
    if (!snappy::decompress_start(block, wanted, out.data()))
      throw parquet::ParquetException("a page is not Snappy data");
  } else if (wanted > 0 && !(is_zstd && wanted < std::ssize(out) &&
                             decompress_zstd_start(block, out.first(wanted)))) {
    require_length(is_zstd ? decompress_zstd(block, out)
                           : decompress_with_arrow(codec, block, out));
    return room.slice(0, header.content_bytes);
  }
  if (wanted == std::ssize(out)) return room.slice(0, header.content_bytes);
  Buffer start = pool.allocate(plain_bytes + wanted);
  std::copy_n(room.data(), start.size(), start.data());
  return start;
}

}  // namespace headrace::formats
