// Resampling works on bands of as many output rows as a vector has 16-bit lanes. The band's rows
// are blended from the source and transposed, so that a vector holds one column of one channel.
// Blending columns is then plain vector arithmetic too, whatever the scale, the filter or the flip.
// A second transposition gives rows of each plane, which are normalised on their way out.

#include "image/kernel/kernel.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "image/kernel/targets.h"
#include "image/kernel/write_ahead.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/kernel/kernel.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace headrace::image::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

static_assert(std::endian::native == std::endian::little, "a lane's low byte must come first");

// At most 256 bits: wider vectors lower some CPUs' clock further, which slows the decoding too.
using Words = hn::CappedTag<int16_t, 16>;
using Vector = hn::Vec<Words>;
constexpr Words kWords;
constexpr ptrdiff_t kLanes = hn::MaxLanes(kWords);
constexpr ptrdiff_t kVectorBytes = 2 * kLanes;

/// Shuffles are cheap within 128 bits, so transpositions take this many vectors at a time.
constexpr ptrdiff_t kGroup = std::min<ptrdiff_t>(kLanes, 8);
using Group = std::array<Vector, kGroup>;

#if HWY_TARGET == HWY_SCALAR

HWY_INLINE Vector broadcast(const Taps::Weight& weight) {
  return hn::Set(kWords, weight.value);
}

HWY_INLINE void store_transposed(const Group& group, int16_t* out, ptrdiff_t /*stride*/) {
  hn::StoreU(group[0], kWords, out);
}

#else

HWY_INLINE Vector broadcast(const Taps::Weight& weight) {
  const hn::Repartition<int32_t, Words> pairs;
  return hn::BitCast(kWords, hn::Set(pairs, std::bit_cast<int32_t>(weight)));
}

/// Interleaves vector i with vector i + 4. Three rounds transpose each 128-bit block.
HWY_INLINE Group riffle(const Group& in) {
  Group out;
  for (size_t i = 0; i < 4; ++i) {
    out[2 * i] = hn::InterleaveLower(kWords, in[i], in[i + 4]);
    out[(2 * i) + 1] = hn::InterleaveUpper(kWords, in[i], in[i + 4]);
  }
  return out;
}

/// Lane j of vector i goes to `out[j * stride + i]`.
HWY_INLINE void store_transposed(const Group& group, int16_t* out, ptrdiff_t stride) {
  const Group transposed = riffle(riffle(riffle(group)));
  HWY_UNROLL(8)
  for (ptrdiff_t j = 0; j < kGroup; ++j) {
    if constexpr (kLanes == kGroup) {
      hn::StoreU(transposed[j], kWords, out + (j * stride));
    } else {
      const hn::Half<Words> half;
      hn::StoreU(hn::LowerHalf(half, transposed[j]), half, out + (j * stride));
      hn::StoreU(hn::UpperHalf(half, transposed[j]), half, out + ((j + kGroup) * stride));
    }
  }
}

#endif

/// Blends output rows [top, top + kLanes) from `row_bytes` bytes of each source row, at least a
/// vector's worth, into `columns`: [row_bytes, kLanes] of (level - 128) * 128.
/// `kCount` is `taps.count`, or 0 for any.
template <int kCount>
void blend_rows(const uint8_t* source, ptrdiff_t stride, ptrdiff_t row_bytes, const Taps& taps,
                ptrdiff_t top, int16_t* HWY_RESTRICT columns, WriteAhead& HWY_RESTRICT ahead) {
  const ptrdiff_t count = kCount != 0 ? kCount : taps.count;
  const Vector sign_bits = hn::Set(kWords, static_cast<int16_t>(0x8080));
  const Vector high_byte = hn::Set(kWords, static_cast<int16_t>(0xFF00));
  for (ptrdiff_t lane = 0; lane < kLanes; lane += kGroup) {
    const int* first = &taps.first[top + lane];
    const int* later = top + kLanes < taps.outputs ? first + kLanes : first;
    const Taps::Weight* weights = taps.weights_of(top + lane);
    for (ptrdiff_t next = 0; next < row_bytes; next += kVectorBytes) {
      const ptrdiff_t x = std::min(next, row_bytes - kVectorBytes);
      ahead.step();
      ahead.step();
      Group even;
      Group odd;
      HWY_UNROLL(8)
      for (ptrdiff_t i = 0; i < kGroup; ++i) {
        even[i] = odd[i] = hn::Zero(kWords);
        const uint8_t* in = source + (first[i] * stride) + x;
        // The next band's rows, which start at most count / 2 apart.
        for (ptrdiff_t k = 0; k < (count + 1) / 2; ++k) {
          prefetch(source + ((later[i] + k) * stride) + x);
        }
        for (ptrdiff_t k = 0; k < count; ++k, in += stride) {
          const Vector weight = broadcast(weights[(k * Taps::kBlock) + i]);
          const Vector bytes =
              hn::Xor(hn::LoadU(kWords, reinterpret_cast<const int16_t*>(in)), sign_bits);
          even[i] = hn::Add(even[i], hn::MulFixedPoint15(hn::ShiftLeft<8>(bytes), weight));
          odd[i] = hn::Add(odd[i], hn::MulFixedPoint15(hn::And(bytes, high_byte), weight));
        }
      }
      store_transposed(even, columns + (x * kLanes) + lane, 2 * kLanes);
      store_transposed(odd, columns + ((x + 1) * kLanes) + lane, 2 * kLanes);
    }
  }
}

/// Computes one output column of the band, as grey levels.
template <int kCount, int kChannels>
HWY_INLINE std::array<Vector, kChannels> blend_column(const int16_t* columns, int first,
                                                      const Taps::Weight* weights, int any_count) {
  const ptrdiff_t count = kCount != 0 ? kCount : any_count;
  const int16_t* in = columns + (ptrdiff_t{first} * kChannels * kLanes);
  std::array<Vector, kChannels> sums;
  // The sums are of (level - 128) * 64. This start adds the 128 back, and a half for rounding.
  for (Vector& sum : sums) sum = hn::Set(kWords, (128 * 64) + 32);
  for (ptrdiff_t k = 0; k < count; ++k) {
    const Vector weight = broadcast(weights[k * Taps::kBlock]);
    for (Vector& sum : sums) {
      sum = hn::Add(sum, hn::MulFixedPoint15(hn::Load(kWords, in), weight));
      in += kLanes;
    }
  }
  for (Vector& sum : sums) {
    sum = hn::Min(hn::Max(hn::ShiftRight<6>(sum), hn::Zero(kWords)), hn::Set(kWords, 255));
  }
  return sums;
}

/// Blends `columns` into `band`: [kChannels, kLanes, taps.first.size()] of grey levels.
template <int kCount, int kChannels>
void blend_columns(const int16_t* columns, const Taps& taps, uint8_t* band,
                   WriteAhead& HWY_RESTRICT ahead) {
  const ptrdiff_t stride = std::ssize(taps.first) / 2;
  for (ptrdiff_t x = 0; x < taps.outputs; x += 2 * kGroup) {
    const int* first = &taps.first[x];
    const Taps::Weight* weights = taps.weights_of(x);
    std::array<Group, kChannels> pairs;
    for (ptrdiff_t i = 0; i < kGroup; ++i, first += 2, weights += 2) {
      ahead.step();
      const auto left = blend_column<kCount, kChannels>(columns, first[0], weights, taps.count);
      const auto right =
          blend_column<kCount, kChannels>(columns, first[1], weights + 1, taps.count);
      for (int c = 0; c < kChannels; ++c) pairs[c][i] = hn::Or(left[c], hn::ShiftLeft<8>(right[c]));
    }
    for (int c = 0; c < kChannels; ++c) {
      store_transposed(pairs[c], reinterpret_cast<int16_t*>(band + x) + (c * kLanes * stride),
                       stride);
    }
  }
}

// The common tap counts get unrolled loops.
auto* row_blender(size_t count) {
  constexpr std::array kByCount = {blend_rows<0>, blend_rows<1>, blend_rows<2>, blend_rows<3>,
                                   blend_rows<4>};
  return kByCount[count < kByCount.size() ? count : 0];
}

template <int kChannels>
auto* column_blender(size_t count) {
  constexpr std::array kByCount = {blend_columns<0, kChannels>, blend_columns<1, kChannels>,
                                   blend_columns<2, kChannels>, blend_columns<3, kChannels>,
                                   blend_columns<4, kChannels>};
  return kByCount[count < kByCount.size() ? count : 0];
}

/// Writes `count` grey levels of one channel, from element `index` of the destination on.
HWY_INLINE void write_levels(const uint8_t* levels, ptrdiff_t count, int channel,
                             Destination destination, ptrdiff_t index) {
  if (destination.normalization == nullptr) {
    std::memcpy(destination.data + index, levels, count);
    return;
  }
  const float offset = destination.normalization->offset[channel];
  const float scale = destination.normalization->scale[channel];
  float* out = reinterpret_cast<float*>(destination.data) + index;

  const hn::CappedTag<float, 8> floats;
  const hn::Rebind<int32_t, decltype(floats)> ints;
  const hn::Rebind<uint8_t, decltype(floats)> bytes;
  constexpr ptrdiff_t kStep = hn::MaxLanes(floats);
  ptrdiff_t x = 0;
  HWY_UNROLL(4)
  for (; x + kStep <= count; x += kStep) {
    const auto level = hn::ConvertTo(floats, hn::PromoteTo(ints, hn::LoadU(bytes, levels + x)));
    const auto centered = hn::Sub(level, hn::Set(floats, offset));
    hn::StoreU(hn::Mul(centered, hn::Set(floats, scale)), floats, out + x);
  }
  for (; x < count; ++x) out[x] = (static_cast<float>(levels[x]) - offset) * scale;
}

void resample_bands(const View& source, const Taps& rows, const Taps& columns,
                    Destination destination, Scratch& scratch) {
  // Interleaved channels go through together, planes one by one.
  const auto together = static_cast<int>(source.pixel_stride);
  const ptrdiff_t source_bytes = source.size.width * source.pixel_stride;
  const bool narrow = source_bytes < kVectorBytes;
  const ptrdiff_t row_bytes = narrow ? kVectorBytes : source_bytes;
  const ptrdiff_t band_stride = std::ssize(columns.first);

  const ptrdiff_t transposed_bytes = row_bytes * kVectorBytes;
  const ptrdiff_t band_bytes = together * kLanes * band_stride;
  const ptrdiff_t widened_bytes = narrow ? source.size.height * kVectorBytes : 0;
  uint8_t* memory = scratch.take(transposed_bytes + band_bytes + widened_bytes);
  auto* transposed = reinterpret_cast<int16_t*>(memory);
  uint8_t* band = memory + transposed_bytes;
  uint8_t* widened = band + band_bytes;

  auto* blend_band_rows = row_blender(rows.count);
  auto* blend_band_columns =
      together == 3 ? column_blender<3>(columns.count) : column_blender<1>(columns.count);

  for (int channel = 0; channel < source.channels; channel += together) {
    for (int y = 0; narrow && y < source.size.height; ++y) {
      std::memcpy(widened + (y * kVectorBytes), source.row(channel, y), source_bytes);
    }
    const uint8_t* pixels = narrow ? widened : source.row(channel, 0);
    const ptrdiff_t stride = narrow ? kVectorBytes : source.row_stride;

    const ptrdiff_t plane_bytes =
        area({rows.outputs, columns.outputs}) * (destination.normalization != nullptr ? 4 : 1);
    WriteAhead ahead(destination.data + (channel * plane_bytes), together, plane_bytes);
    for (ptrdiff_t top = 0; top < rows.outputs; top += kLanes) {
      blend_band_rows(pixels, stride, row_bytes, rows, top, transposed, ahead);
      blend_band_columns(transposed, columns, band, ahead);
      const ptrdiff_t height = std::min(kLanes, rows.outputs - top);
      for (int c = 0; c < together; ++c) {
        const ptrdiff_t first_row = (ptrdiff_t{channel + c} * rows.outputs) + top;
        for (ptrdiff_t y = 0; y < height; ++y) {
          ahead.step();
          write_levels(band + (((c * kLanes) + y) * band_stride), columns.outputs, channel + c,
                       destination, (first_row + y) * columns.outputs);
        }
      }
    }
  }
}

void write_rows(const View& source, Destination destination) {
  const bool contiguous = source.row_stride == source.size.width;
  const int runs = contiguous ? 1 : source.size.height;
  const ptrdiff_t length = contiguous ? area(source.size) : source.size.width;
  ptrdiff_t index = 0;
  for (int channel = 0; channel < source.channels; ++channel) {
    for (int y = 0; y < runs; ++y, index += length) {
      write_levels(source.row(channel, y), length, channel, destination, index);
    }
  }
}

}  // namespace
}  // namespace headrace::image::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::image {

HWY_EXPORT(resample_bands);
HWY_EXPORT(write_rows);

void resample(const View& source, const Taps& rows, const Taps& columns, Destination destination,
              Scratch& scratch) {
  HWY_DYNAMIC_DISPATCH(resample_bands)(source, rows, columns, destination, scratch);
}

void write_planes(const View& source, Destination destination) {
  HWY_DYNAMIC_DISPATCH(write_rows)(source, destination);
}

}  // namespace headrace::image
#endif
