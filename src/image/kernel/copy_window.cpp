#include "image/kernel/copy_window.h"

#include <algorithm>
#include <cstring>

#include "image/kernel/planes.h"

namespace headrace::image {
namespace {

/// Copies samples that lie `step` bytes apart, which may be negative.
template <typename T>
void gather(const uint8_t* in, ptrdiff_t step, ptrdiff_t count, T* out) {
  constexpr ptrdiff_t kWord = sizeof(uint64_t);
  if (step == sizeof(T)) {
    std::memcpy(out, in, count * sizeof(T));
  } else if (sizeof(T) == 1 && step == -1 && count >= kWord) {
    for (ptrdiff_t next = 0; next < count; next += kWord) {
      const ptrdiff_t x = std::min(next, count - kWord);
      uint64_t word = 0;
      std::memcpy(&word, in - x - (kWord - 1), kWord);
      word = __builtin_bswap64(word);
      std::memcpy(out + x, &word, kWord);
    }
  } else {
#pragma GCC unroll 4
    for (ptrdiff_t x = 0; x < count; ++x) out[x] = sample_at<T>(in + (x * step));
  }
}

template <typename T>
void copy_samples(const View& source, const Pass& pass, T* out) {
  const Rect window = pass.window;
  const Size size = source.size;
  const PaddingMode mode = pass.padding.mode;
  const bool constant = mode == PaddingMode::kConstant;
  const bool fills = constant && pass.pads();
  const int width = window.size.width;

  // Output column x shows column origin + x * direction, which exists for x in [begin, end).
  const int origin = pass.flip ? window.right() - 1 : window.left;
  const int direction = pass.flip ? -1 : 1;
  const int lead = pass.flip ? window.right() - size.width : -window.left;
  const int begin = std::clamp(lead, 0, width);
  const int end = std::clamp(lead + size.width, 0, width);
  const int first = begin < end ? origin + (begin * direction) : 0;
  const ptrdiff_t step = source.pixel_stride;
  const int top = pass.flip_vertical ? window.bottom() - 1 : window.top;
  const int down = pass.flip_vertical ? -1 : 1;

  for (int channel = 0; channel < source.channels; ++channel) {
    if (fills)
      std::fill_n(out, area(window.size), static_cast<T>(pass.padding.fill[std::min(channel, 2)]));
    for (int i = 0; i < window.size.height; ++i, out += width) {
      const int y = top + (i * down);
      if (constant && y != std::clamp(y, 0, size.height - 1)) continue;
      const uint8_t* row = source.row(channel, fold(y, size.height, mode));
      gather(row + (first * step), direction * step, end - begin, out + begin);
      if (constant) continue;
      const auto pad = [&](int x) {
        out[x] = sample_at<T>(row + (fold(origin + (x * direction), size.width, mode) * step));
      };
      for (int x = 0; x < begin; ++x) pad(x);
      for (int x = end; x < width; ++x) pad(x);
    }
  }
}

}  // namespace

int fold(int index, int length, PaddingMode mode) {
  if (index >= 0 && index < length) return index;
  if (mode == PaddingMode::kEdge || length == 1) return index < 0 ? 0 : length - 1;
  const int repeats_edge = mode == PaddingMode::kSymmetric ? 1 : 0;
  const int period = 2 * (length - 1 + repeats_edge);
  const int phase = (index < 0 ? -index - repeats_edge : index) % period;
  return phase < length ? phase : period - repeats_edge - phase;
}

void copy_window(const View& source, const Pass& pass, uint8_t* out) {
  with_sample_type(source.sample_bytes,
                   [&]<typename T>() { copy_samples(source, pass, reinterpret_cast<T*>(out)); });
}

}  // namespace headrace::image
