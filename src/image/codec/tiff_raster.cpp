#include "image/codec/tiff_raster.h"

#include <algorithm>
#include <cstring>

#include "core/fail.h"
#include "image/codec/palette.h"

namespace headrace::image {
namespace {

/// Returns the size of a strip or tile. Tiles may overhang the image, so they are checked too.
Size tiff_block_size(const TiffFile& file, Size size) {
  if (TIFFIsTiled(file.handle()) == 0) {
    const int64_t rows = file.tag<uint32_t>(TIFFTAG_ROWSPERSTRIP);
    return {static_cast<int>(std::clamp<int64_t>(rows, 1, size.height)), size.width};
  }
  constexpr int64_t kSparePixels = int64_t{4096} * 4096;
  const int64_t limit = std::min(4 * area(size), kMaxPixels) + kSparePixels;
  const int64_t height = file.tag<uint32_t>(TIFFTAG_TILELENGTH);
  const int64_t width = file.tag<uint32_t>(TIFFTAG_TILEWIDTH);
  const auto covered = [](int64_t side, int64_t tile) { return (side + tile - 1) / tile * tile; };
  if (std::min(height, width) < 1 || std::max(height, width) > limit || height * width > limit ||
      covered(size.height, height) * covered(size.width, width) > (4 * area(size)) + kSparePixels) {
    fail<DataError>("the TIFF image is damaged: its tiles of {} by {} do not suit its {} by {}",
                    width, height, size.width, size.height);
  }
  return {static_cast<int>(height), static_cast<int>(width)};
}

/// How a file stores one integer.
struct TiffSampleType {
  int bits;
  bool is_signed;

  [[nodiscard]] int decoded_bytes() const { return bits <= 8 ? 1 : 2; }

  void copy(const uint8_t* stored, ptrdiff_t count, uint8_t* out) const {
    if (bits < 8) {
      unpack_samples(stored, bits, 0, count, out);
    } else if (bits % 8 != 0) {
      unpack_wide(stored, count, reinterpret_cast<uint16_t*>(out));
    } else if (bits <= 16 && !is_signed) {
      std::memcpy(out, stored, count * decoded_bytes());
    } else {
      narrow(stored, count, out);
    }
  }

 private:
  /// Samples of 9 to 15 bits follow one another from the highest bit on.
  void unpack_wide(const uint8_t* stored, ptrdiff_t count, uint16_t* out) const {
    uint32_t buffer = 0;
    int held = 0;
    for (ptrdiff_t i = 0; i < count; ++i) {
      for (; held < bits; held += 8) buffer = (buffer << 8) | *stored++;
      held -= bits;
      out[i] = (buffer >> held) & ((1U << bits) - 1);
    }
  }

  void narrow(const uint8_t* stored, ptrdiff_t count, uint8_t* out) const {
    const int bytes = bits / 8;
    const uint64_t largest = is_signed && bits <= 16 ? (1U << (bits - 1)) - 1 : UINT16_MAX;
    for (ptrdiff_t i = 0; i < count; ++i) {
      uint64_t value = 0;
      std::memcpy(&value, stored + (i * bytes), bytes);
      if (value > largest) {
        fail<DataError>(
            "the TIFF image holds {} {}-bit integers, some of them outside 0 to 65535; convert it "
            "to 8 or 16 unsigned bits, or decode it in a map()",
            is_signed ? "signed" : "unsigned", bits);
      }
      std::memcpy(out + (i * decoded_bytes()), &value, decoded_bytes());
    }
  }
};

/// Decodes the strip or tile that starts at `corner`, which must fill `out` exactly.
void read_tiff_block(const TiffFile& file, Rect corner, int plane, std::span<uint8_t> out) {
  TIFF* const tiff = file.handle();
  const tmsize_t bytes = std::ssize(out);
  // For some damaged fax and JPEG data libtiff only warns, and leaves pixels unwritten.
  std::ranges::fill(out, 0);
  tmsize_t got = 0;
  if (TIFFIsTiled(tiff) != 0) {
    const uint32_t tile = TIFFComputeTile(tiff, corner.left, corner.top, 0, plane);
    got = TIFFReadEncodedTile(tiff, tile, out.data(), bytes);
  } else {
    got = TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, corner.top, plane), out.data(), bytes);
  }
  if (got != bytes) file.refuse();
}

}  // namespace

View read_tiff_samples(const TiffFile& file, Size size, Scratch& scratch) {
  const Size block = tiff_block_size(file, size);
  const TiffSampleType type{file.tag<uint16_t>(TIFFTAG_BITSPERSAMPLE),
                            file.tag<uint16_t>(TIFFTAG_SAMPLEFORMAT) == SAMPLEFORMAT_INT};
  const int channels = file.tag<uint16_t>(TIFFTAG_SAMPLESPERPIXEL);
  const bool planar = file.tag<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
  const ptrdiff_t interleaved = planar ? 1 : channels;

  const int bytes = type.decoded_bytes();
  uint8_t* const pixels = scratch.take(area(size) * channels * bytes);
  View view = View::planar(pixels, size, channels, bytes);
  if (!planar) {
    view.row_stride *= channels;
    view.pixel_stride *= channels;
    view.channel_stride = bytes;
  }

  thread_local Scratch block_memory;
  const ptrdiff_t block_stride = ((block.width * interleaved * type.bits) + 7) / 8;
  uint8_t* const stored = block_memory.take(block_stride * block.height);
  const auto copy_block = [&](int plane, Rect part) {
    // The last strip is only as high as it needs to be, but every tile is whole.
    const int rows = TIFFIsTiled(file.handle()) != 0 ? block.height : part.size.height;
    read_tiff_block(file, part, plane, {stored, static_cast<size_t>(block_stride * rows)});
    for (int y = 0; y < part.size.height; ++y) {
      type.copy(stored + (y * block_stride), part.size.width * interleaved,
                pixels + (view.crop(part).row(plane, y) - view.data));
    }
  };
  for (int plane = 0; plane < channels / interleaved; ++plane) {
    for (int top = 0; top < size.height; top += block.height) {
      for (int left = 0; left < size.width; left += block.width) {
        const Size inside{std::min(block.height, size.height - top),
                          std::min(block.width, size.width - left)};
        copy_block(plane, {top, left, inside});
      }
    }
  }
  return view;
}

View read_tiff_as_rgba(const TiffFile& file, Size size, Scratch& scratch) {
  tiff_block_size(file, size);
  auto* const pixels = reinterpret_cast<uint32_t*>(scratch.take(area(size) * 4));
  std::fill_n(pixels, area(size), 0);
  // Asking for the file's own orientation leaves the pixels as they are stored.
  if (TIFFReadRGBAImageOriented(file.handle(), size.width, size.height, pixels,
                                file.tag<uint16_t>(TIFFTAG_ORIENTATION), /*stop=*/1) == 0) {
    file.refuse();
  }
  return {reinterpret_cast<const uint8_t*>(pixels), size, 4, ptrdiff_t{size.width} * 4, 4, 1};
}

}  // namespace headrace::image
