#include "image/codec/png_inflate.h"

#include <libdeflate.h>
#include <png.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <vector>

#include "image/codec/png_unfilter.h"

namespace headrace::image {
namespace {

/// Joins the content of the leading IDAT chunks. It is empty if one is cut short or damaged.
std::vector<uint8_t> join_idat_chunks(std::span<const uint8_t> chunks) {
  // A chunk is its length, its type, its content and a checksum of the last two.
  constexpr size_t kFrameBytes = 12;
  std::vector<uint8_t> joined;
  joined.reserve(chunks.size());
  while (chunks.size() >= kFrameBytes && std::memcmp(&chunks[4], "IDAT", 4) == 0) {
    const size_t length = png_get_uint_32(chunks.data());
    if (length > chunks.size() - kFrameBytes) return {};
    const uint8_t* const content = &chunks[8];
    if (libdeflate_crc32(0, &chunks[4], 4 + length) != png_get_uint_32(content + length)) return {};
    joined.insert(joined.end(), content, content + length);
    chunks = chunks.subspan(kFrameBytes + length);
  }
  return joined;
}

bool inflate_exactly(std::span<const uint8_t> stream, uint8_t* out, size_t bytes) {
  thread_local const std::unique_ptr<libdeflate_decompressor,
                                     decltype(&libdeflate_free_decompressor)>
      inflater(libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  return inflater && !stream.empty() &&
         libdeflate_zlib_decompress(inflater.get(), stream.data(), stream.size(), out, bytes,
                                    nullptr) == LIBDEFLATE_SUCCESS;
}

}  // namespace

std::optional<View> inflate_png(std::span<const uint8_t> chunks, Size size, int bits, Rect region,
                                Scratch& scratch) {
  const auto bytes_of = [bits](ptrdiff_t pixels) { return ((pixels * bits) + 7) / 8; };
  // Each row starts with the number of its filter, and the first has a row of zeros above it.
  const ptrdiff_t stride = 1 + bytes_of(size.width);
  uint8_t* const zeros = scratch.take(stride * (size.height + 1));
  std::fill_n(zeros, stride, 0);
  uint8_t* const rows = zeros + stride;
  if (!inflate_exactly(join_idat_chunks(chunks), rows, stride * size.height)) return std::nullopt;

  for (int y = 0; y < size.height; ++y) {
    uint8_t* const row = rows + (y * stride);
    if (row[0] > kLastPngFilter) return std::nullopt;
    if (y >= region.bottom()) continue;
    unfilter_png_row(row[0], row + 1 - stride, row + 1, bytes_of(region.right()));
  }
  return View{rows + 1, size, 1, stride, bits / 8};
}

}  // namespace headrace::image
