// No library that we could use gives Pillow's results. stb_image and libjpeg-turbo read neither
// run-length encoding nor palette indices, and stb_image does not notice a truncated file.

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <utility>

#include "core/fail.h"
#include "image/codec/codecs.h"

namespace headrace::image {
namespace {

enum BmpCompression : uint32_t { kBmpRaw, kBmpRle8, kBmpRle4, kBmpBitFields };

/// The bits of a pixel that hold red, green and blue.
using BmpMasks = std::array<uint32_t, 3>;

constexpr BmpMasks kBmpByteMasks = {0xFF0000, 0xFF00, 0xFF};
constexpr BmpMasks kBmpFiveBitMasks = {0x7C00, 0x3E0, 0x1F};

/// Every read goes through this.
std::span<const uint8_t> bmp_bytes(std::span<const uint8_t> file, size_t start, size_t count) {
  if (start > file.size() || count > file.size() - start) {
    fail<DataError>("the BMP image is truncated");
  }
  return file.subspan(start, count);
}

uint32_t bmp_number(std::span<const uint8_t> file, size_t start, size_t width) {
  uint32_t number = 0;
  int shift = 0;
  for (const uint32_t byte : bmp_bytes(file, start, width)) {
    number |= byte << shift;
    shift += 8;
  }
  return number;
}

struct BmpHeader {
  int64_t height = 0;
  int64_t width = 0;
  bool top_down = false;
  int bits = 0;
  uint32_t compression = kBmpRaw;
  BmpMasks masks{};
  std::optional<Palette> palette;
  size_t pixels_at = 0;

  explicit BmpHeader(std::span<const uint8_t> file) {
    constexpr size_t kFileHeaderBytes = 14;
    constexpr size_t kOs2HeaderBytes = 12;
    constexpr std::array<size_t, 6> kWindowsHeaderBytes = {40, 52, 56, 64, 108, 124};
    const size_t header_bytes = bmp_number(file, kFileHeaderBytes, 4);
    size_t colors = 0;
    if (header_bytes == kOs2HeaderBytes) {
      width = bmp_number(file, 18, 2);
      height = bmp_number(file, 20, 2);
      bits = static_cast<int>(bmp_number(file, 24, 2));
    } else if (std::ranges::count(kWindowsHeaderBytes, header_bytes) > 0) {
      width = bmp_number(file, 18, 4);
      height = static_cast<int32_t>(bmp_number(file, 22, 4));
      top_down = height < 0;
      height = std::abs(height);
      bits = static_cast<int>(bmp_number(file, 28, 2));
      compression = bmp_number(file, 30, 4);
      colors = bmp_number(file, 46, 4);
    } else {
      fail<DataError>("the BMP image is damaged: its header has {} bytes", header_bytes);
    }
    if (!supported()) {
      fail<DataError>(
          "the BMP image is of an unsupported kind, with {} bits a pixel and compression {}; "
          "convert it to PNG",
          bits, compression);
    }

    size_t end = kFileHeaderBytes + header_bytes;
    if (bits <= 8) {
      const size_t entry_bytes = header_bytes == kOs2HeaderBytes ? 3 : 4;
      if (colors == 0) colors = size_t{1} << bits;
      read_palette(bmp_bytes(file, end, colors * entry_bytes), entry_bytes);
      // Some writers state the place of the palette as that of the pixels.
      if (bmp_number(file, 10, 4) <= end) pixels_at = end + (colors * entry_bytes);
    } else {
      read_masks(file);
      if (compression == kBmpBitFields) end = std::max(end, kMasksAt + sizeof masks);
    }
    if (pixels_at == 0) pixels_at = std::max<size_t>(bmp_number(file, 10, 4), end);
  }

  [[nodiscard]] bool run_length_encoded() const {
    return compression == kBmpRle8 || compression == kBmpRle4;
  }

 private:
  static constexpr size_t kMasksAt = 54;

  [[nodiscard]] bool supported() const {
    if (compression == kBmpRle8) return bits == 8;
    if (compression == kBmpRle4) return bits == 4;
    if (bits == 16 || bits == 24 || bits == 32) return compression <= kBmpBitFields;
    return compression == kBmpRaw && (bits == 1 || bits == 2 || bits == 4 || bits == 8);
  }

  void read_palette(std::span<const uint8_t> entries, size_t entry_bytes) {
    palette = Palette{.bits = run_length_encoded() ? 8 : bits};
    for (size_t i = 0; i < std::min(entries.size() / entry_bytes, palette->colors.size()); ++i) {
      std::ranges::reverse_copy(entries.subspan(i * entry_bytes, 3), palette->colors[i].begin());
    }
  }

  void read_masks(std::span<const uint8_t> file) {
    if (compression == kBmpBitFields) {
      for (size_t c = 0; c < 3; ++c) masks[c] = bmp_number(file, kMasksAt + (4 * c), 4);
    }
    if (masks == BmpMasks{}) masks = bits == 16 ? kBmpFiveBitMasks : kBmpByteMasks;
    if (std::ranges::count(masks, 0U) > 0) {
      fail<DataError>("the BMP image is damaged: one of its colours has no bits");
    }
  }
};

/// Returns the indices, with the rows in the file's order. Pixels that the file skips are 0.
View expand_bmp_runs(std::span<const uint8_t> codes, int bits, Size size, Scratch& scratch) {
  enum Escape : uint8_t { kEndOfRow, kEndOfImage, kMove };
  uint8_t* const indices = scratch.take(area(size));
  std::fill_n(indices, area(size), 0);
  size_t at = 0;
  const auto next = [&](size_t count) {
    return bmp_bytes(codes, std::exchange(at, at + count), count);
  };
  int64_t x = 0;
  int64_t y = 0;
  // Takes a byte for each pixel or pair of pixels, or the same one again if `step` is 0.
  const auto write = [&](const uint8_t* bytes, ptrdiff_t step, int64_t count) {
    for (int64_t i = 0; i < count && x < size.width; ++i, ++x) {
      const uint8_t byte = bytes[i * bits / 8 * step];
      const int half = i % 2 == 0 ? byte >> 4 : byte & 15;
      indices[(y * size.width) + x] = bits == 8 ? byte : half;
    }
  };
  while ((y * size.width) + x < area(size)) {
    const auto code = next(2);
    if (code[0] > 0) {
      write(&code[1], 0, code[0]);
    } else if (code[1] == kEndOfRow) {
      x = 0;
      ++y;
    } else if (code[1] == kEndOfImage) {
      break;
    } else if (code[1] == kMove) {
      const auto move = next(2);
      x = std::min<int64_t>(x + move[0], size.width);
      y += move[1];
    } else {
      // A literal run is padded to an even number of bytes.
      write(next(((size_t{code[1]} * bits) + 15) / 16 * 2).data(), 1, code[1]);
    }
  }
  return View::planar(indices, size, 1);
}

/// Scales each field of the `packed` pixels to a byte, rounding down as Pillow does.
View expand_bmp_fields(const View& packed, const BmpMasks& masks, Scratch& scratch) {
  uint8_t* const planes = scratch.take(3 * area(packed.size));
  uint8_t* out = planes;
  const size_t bytes = packed.pixel_stride;
  for (const uint32_t mask : masks) {
    // A field of over 8 bits keeps its highest 8.
    const int shift = std::max<int>(std::countr_zero(mask), std::bit_width(mask) - 8);
    const uint32_t largest = mask >> shift;
    std::array<uint8_t, 256> levels{};
    for (uint32_t field = 0; field <= largest; ++field) levels[field] = field * 255 / largest;
    for (int y = 0; y < packed.size.height; ++y) {
      const std::span row(packed.row(0, y), packed.size.width * bytes);
      for (size_t at = 0; at < row.size(); at += bytes) {
        *out++ = levels[(bmp_number(row, at, bytes) & mask) >> shift];
      }
    }
  }
  return View::planar(planes, packed.size, 3);
}

/// Returns the pixels, with the rows in the file's order.
View read_bmp_rows(std::span<const uint8_t> file, const BmpHeader& header, Scratch& scratch) {
  const Size size{static_cast<int>(header.height), static_cast<int>(header.width)};
  const ptrdiff_t row_bytes = ((header.width * header.bits) + 7) / 8;
  const ptrdiff_t stride = (row_bytes + 3) / 4 * 4;
  if (header.run_length_encoded()) {
    const auto codes = file.subspan(std::min(header.pixels_at, file.size()));
    return expand_bmp_runs(codes, header.bits, size, scratch);
  }
  // The last row may lack its padding.
  const uint8_t* const rows =
      bmp_bytes(file, header.pixels_at, (stride * (size.height - 1)) + row_bytes).data();
  const View stored{rows, size, 1, stride, header.bits / 8};
  if (header.palette) return stored;
  if (header.bits < 24 || header.masks != kBmpByteMasks) {
    return expand_bmp_fields(stored, header.masks, scratch);
  }
  // Blue comes first.
  return {rows + 2, size, 3, stride, stored.pixel_stride, -1};
}

}  // namespace

NativePixels decode_bmp(std::span<const uint8_t> file, const DecodeRequest& request,
                        Scratch& scratch) {
  const BmpHeader header(file);
  const Rect region = request.choose(header.height, header.width).rect;
  View view = read_bmp_rows(file, header, scratch);
  if (!header.top_down) {
    view.data = view.row(0, view.size.height - 1);
    view.row_stride = -view.row_stride;
  }
  return {view, region, header.palette};
}

}  // namespace headrace::image
