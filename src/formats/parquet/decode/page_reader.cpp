#include "formats/parquet/decode/page_reader.h"

#include <arrow/util/type_fwd.h>
#include <libdeflate.h>
#include <parquet/exception.h>

#include <algorithm>
#include <bit>

#include "formats/parquet/decode/page_codec.h"

namespace headrace::formats {
namespace {

constexpr int64_t kUsualHeaderBytes = 512;
constexpr int64_t kMaxHeaderBytes = 16 * kMiB;

}  // namespace

Cell PageReader::held_from(int64_t offset) const {
  if (offset < held_.begin || offset > held_.end) return {};
  return buffer_.as<const std::byte>().subspan(offset - held_.begin, held_.end - offset);
}

void PageReader::hold(Range bytes, int64_t ahead) {
  const Cell kept = held_from(bytes.begin);
  if (std::ssize(kept) >= bytes.size()) return;
  bytes.end = std::min(bytes.end + ahead, input_.chunk.bytes.end);
  // Few sizes of buffer serve all compressed pages, and so stay in the CPU's cache.
  const auto step = static_cast<int64_t>(std::bit_ceil<uint64_t>(bytes.size() / 8));
  const bool passing = input_.chunk.codec != arrow::Compression::UNCOMPRESSED;
  Buffer buffer = input_.pool.allocate(passing ? round_up(bytes.size(), step) : bytes.size());
  std::ranges::copy(kept, buffer.data());
  input_.file->read(bytes.begin + std::ssize(kept),
                    buffer.as<std::byte>().first(bytes.size()).subspan(kept.size()));
  buffer_ = std::move(buffer);
  held_ = bytes;
}

PagePlace PageReader::find(int64_t offset) {
  const int64_t left = input_.chunk.bytes.end - offset;
  const bool read_more = input_.remote || left <= kPageHeaderBytes;
  for (int64_t tried = 0; tried < std::min(left, kMaxHeaderBytes);) {
    hold({offset, offset + tried + 1},
         std::max(tried, read_more ? kPageHeaderBytes - 1 : kUsualHeaderBytes));
    const Cell bytes = held_from(offset);
    if (const std::optional<PageHeader> header = parse_page_header(bytes)) {
      const PagePlace page{*header, offset};
      if (page.end() > input_.chunk.bytes.end) break;
      return page;
    }
    tried = std::ssize(bytes);
  }
  throw parquet::ParquetException("its pages end early");
}

Buffer PageReader::read(const PagePlace& page, int64_t wanted_bytes) {
  const PageHeader& header = page.header;
  const Range bytes{page.end() - header.stored_bytes, page.end()};
  // Reading a little further brings the next header along, or the next few small pages.
  hold(bytes, bytes.size() < kPageHeaderBytes / 2 ? kPageHeaderBytes / 2 : kUsualHeaderBytes);
  Buffer stored =
      bytes.size() > 0 ? buffer_.slice(bytes.begin - held_.begin, bytes.size()) : Buffer();
  if (header.checksum && *header.checksum != libdeflate_crc32(0, stored.data(), stored.size()))
    throw parquet::ParquetException("a page does not match its checksum");
  if (input_.chunk.codec == arrow::Compression::UNCOMPRESSED ||
      !(header.compressed || input_.always_compressed)) {
    return stored;
  }
  if (const Cell ahead = held_from(bytes.end); held_.size() > kPageHeaderBytes) {
    const Buffer large = std::exchange(buffer_, input_.pool.allocate(std::ssize(ahead)));
    std::ranges::copy(ahead, buffer_.data());
    held_ = {bytes.end, bytes.end + std::ssize(ahead)};
  }
  return decompress_page(input_.chunk.codec, header, stored.as<const std::byte>(), wanted_bytes,
                         input_.pool);
}

}  // namespace headrace::formats
