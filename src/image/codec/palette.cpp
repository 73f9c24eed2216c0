#include "image/codec/palette.h"

#include <cstring>
#include <vector>

namespace headrace::image {
namespace {

/// The bytes of the output pixel for each index.
using PixelTable = std::array<std::array<uint8_t, 4>, 256>;

PixelTable make_pixel_table(const Palette& palette, Samples samples) {
  PixelTable table{};
  for (int index = 0; index < 1 << palette.bits; ++index) {
    const auto [red, green, blue] = palette.colors[index];
    if (samples == Samples::kRgb) {
      table[index] = {red, green, blue};
    } else if (samples == Samples::kClasses) {
      table[index][0] = palette.levels_per_class == 0 ? index : red / palette.levels_per_class;
    } else {
      // A level times 257 is that level in both bytes.
      table[index].fill(gray_of(red, green, blue));
    }
  }
  return table;
}

template <size_t kBytes>
void look_up_row(const uint8_t* indices, ptrdiff_t stride, ptrdiff_t width, const PixelTable& table,
                 uint8_t* out) {
  for (ptrdiff_t x = 0; x < width; ++x) {
    std::memcpy(out + (x * kBytes), table[indices[x * stride]].data(), kBytes);
  }
}

template <int kBits>
void unpack_samples_of(const uint8_t* __restrict packed, ptrdiff_t first, ptrdiff_t count,
                       uint8_t* __restrict out) {
  constexpr int kPerByte = 8 / kBits;
  const auto sample = [packed](ptrdiff_t byte, int place) {
    return static_cast<uint8_t>((packed[byte] >> (8 - (kBits * (place + 1)))) & ((1 << kBits) - 1));
  };
  const ptrdiff_t end = first + count;
  ptrdiff_t at = first;
  for (; at < end && at % kPerByte != 0; ++at) *out++ = sample(at / kPerByte, at % kPerByte);
  const ptrdiff_t whole_bytes = (end - at) / kPerByte;
  for (ptrdiff_t i = 0; i < whole_bytes; ++i) {
    for (int place = 0; place < kPerByte; ++place) *out++ = sample((at / kPerByte) + i, place);
  }
  for (at += whole_bytes * kPerByte; at < end; ++at) *out++ = sample(at / kPerByte, at % kPerByte);
}

}  // namespace

Palette Palette::grays(int bits, bool zero_is_white) {
  Palette palette{.bits = bits, .levels_per_class = bits == 1 ? 255 : 1};
  const int last = (1 << bits) - 1;
  for (int index = 0; index <= last; ++index) {
    palette.colors[index].fill((zero_is_white ? last - index : index) * 255 / last);
  }
  return palette;
}

View look_up_samples(const View& indices, const Palette& palette, Rect region, Samples samples,
                     Scratch& scratch) {
  const bool packed = palette.bits < 8;
  const bool wants_indices = samples == Samples::kClasses && palette.levels_per_class == 0;
  if (wants_indices && !packed) return convert_samples(indices, region, samples, scratch).view;

  View result = dense_layout(region.size, samples);
  uint8_t* const pixels = scratch.take(result.row_stride * region.size.height);
  result.data = pixels;
  const PixelTable table = make_pixel_table(palette, samples);
  const auto look_up =
      std::array{look_up_row<1>, look_up_row<2>, look_up_row<3>}[result.pixel_stride - 1];
  const ptrdiff_t width = region.size.width;
  std::vector<uint8_t> unpacked(packed ? width : 0);
  for (int y = 0; y < region.size.height; ++y) {
    const uint8_t* const row = indices.row(0, region.top + y);
    uint8_t* const out = pixels + (y * result.row_stride);
    if (!packed) {
      look_up(row + (region.left * indices.pixel_stride), indices.pixel_stride, width, table, out);
    } else if (wants_indices) {
      unpack_samples(row, palette.bits, region.left, width, out);
    } else {
      unpack_samples(row, palette.bits, region.left, width, unpacked.data());
      look_up(unpacked.data(), 1, width, table, out);
    }
  }
  return result;
}

void unpack_samples(const uint8_t* packed, int bits, ptrdiff_t first, ptrdiff_t count,
                    uint8_t* out) {
  if (bits == 1) {
    unpack_samples_of<1>(packed, first, count, out);
  } else if (bits == 2) {
    unpack_samples_of<2>(packed, first, count, out);
  } else {
    unpack_samples_of<4>(packed, first, count, out);
  }
}

}  // namespace headrace::image
