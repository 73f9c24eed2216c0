#include "image/kernel/wide_resample.h"

#include <algorithm>

#include "core/vector_clones.h"
#include "image/kernel/planes.h"

namespace headrace::image {
namespace {

template <typename T>
void pick_samples(const View& source, const Taps& rows, const Taps& columns, T* out) {
  const int* const first = columns.first.data();
  const ptrdiff_t step = source.pixel_stride;
  const int width = columns.outputs;
  for (int channel = 0; channel < source.channels; ++channel) {
    for (int y = 0; y < rows.outputs; ++y, out += width) {
      const uint8_t* const row = source.row(channel, rows.first[y]);
      for (int x = 0; x < width; ++x) out[x] = sample_at<T>(row + (first[x] * step));
    }
  }
}

HEADRACE_VECTOR_CLONES void add_weighted_row(const uint8_t* __restrict row, ptrdiff_t step,
                                             int32_t weight, int width, int32_t* __restrict sums) {
  if (step == sizeof(uint16_t)) {
    for (ptrdiff_t x = 0; x < width; ++x) sums[x] += weight * sample_at<uint16_t>(row + (2 * x));
  } else {
    for (ptrdiff_t x = 0; x < width; ++x) sums[x] += weight * sample_at<uint16_t>(row + (step * x));
  }
}

/// The positive weights of an output add up to well under `2 * Taps::kOne`, so a blend of rows fits
/// 32 bits.
void blend_samples(const View& source, const Taps& rows, const Taps& columns, uint16_t* out,
                   Scratch& scratch) {
  constexpr int64_t kUnit = int64_t{Taps::kOne} * Taps::kOne;
  const int width = source.size.width;
  auto* const sums = reinterpret_cast<int32_t*>(scratch.take(width * sizeof(int32_t)));
  for (int channel = 0; channel < source.channels; ++channel) {
    for (int y = 0; y < rows.outputs; ++y) {
      std::fill_n(sums, width, 0);
      for (int k = 0; k < rows.count; ++k) {
        add_weighted_row(source.row(channel, rows.first[y] + k), source.pixel_stride,
                         rows.weights_of(y)[k * Taps::kBlock].value, width, sums);
      }
      for (int x = 0; x < columns.outputs; ++x) {
        const Taps::Weight* const weights = columns.weights_of(x);
        const int32_t* const in = sums + columns.first[x];
        int64_t sum = kUnit / 2;
        for (int k = 0; k < columns.count; ++k)
          sum += int64_t{in[k]} * weights[k * Taps::kBlock].value;
        *out++ = static_cast<uint16_t>(std::clamp<int64_t>(sum / kUnit, 0, 65535));
      }
    }
  }
}

}  // namespace

void resample_wide(const View& source, const Taps& rows, const Taps& columns, std::byte* out,
                   Scratch& scratch) {
  if (rows.count > 1 || columns.count > 1) {
    blend_samples(source, rows, columns, reinterpret_cast<uint16_t*>(out), scratch);
    return;
  }
  with_sample_type(source.sample_bytes, [&]<typename T>() {
    pick_samples(source, rows, columns, reinterpret_cast<T*>(out));
  });
}

}  // namespace headrace::image
