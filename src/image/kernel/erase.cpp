#include "image/kernel/erase.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "core/column/short_floats.h"
#include "core/random.h"

namespace headrace::image {
namespace {

constexpr int kNoiseBits = 12;
constexpr size_t kQuantiles = size_t{1} << kNoiseBits;

/// Equally likely values of the standard normal distribution. Picking from them is several times
/// quicker than computing a draw.
const std::array<float, kQuantiles>& normal_quantiles() {
  static const auto kTable = [] {
    std::array<float, kQuantiles> table{};
    for (size_t i = 0; i < kQuantiles; ++i) {
      const double share = (static_cast<double>(i) + 0.5) / kQuantiles;
      double x = 0;
      double step = 2;
      for (int halving = 0; halving < 20; ++halving, step /= 2)
        x += std::erfc(-x / std::numbers::sqrt2) / 2 < share ? step : -step;
      table[i] = static_cast<float>(x);
    }
    return table;
  }();
  return kTable;
}

/// `encode(float)` gives a sample.
template <typename T, typename Encode>
void erase_samples(T* samples, Size size, int channels, bool channels_last, const Erase& erase,
                   const Encode& encode) {
  const Rect& rect = erase.rect;
  const ptrdiff_t step = channels_last ? channels : 1;
  const float* const quantiles = erase.noise_key ? normal_quantiles().data() : nullptr;
  Random random(erase.noise_key.value_or(0));
  for (int c = 0; c < channels; ++c) {
    const auto level = static_cast<float>(erase.level[c]);
    const auto spread = static_cast<float>(erase.spread[c]);
    const T plain = encode(level);
    T* const plane = samples + (channels_last ? c : c * area(size));
    for (ptrdiff_t y = rect.top; y < rect.bottom(); ++y) {
      T* const row = plane + (((y * size.width) + rect.left) * step);
      const ptrdiff_t width = rect.size.width;
      if (quantiles == nullptr) {
        for (ptrdiff_t x = 0; x < width; ++x) row[x * step] = plain;
        continue;
      }
      uint64_t bits = 0;
      for (ptrdiff_t x = 0; x < width; ++x, bits >>= kNoiseBits) {
        if (x % 4 == 0) bits = random.bits();
        row[x * step] = encode(level + (spread * quantiles[bits % kQuantiles]));
      }
    }
  }
}

}  // namespace

void erase_pixels(const Planes& planes, const Erase& erase) {
  const auto erase_as = [&]<typename T>(T* samples) {
    erase_samples(samples, planes.size, planes.channels, /*channels_last=*/false, erase,
                  [](float level) { return static_cast<T>(static_cast<int>(level)); });
  };
  planes.sample_bytes == 1 ? erase_as(planes.plane<uint8_t>(0))
                           : erase_as(planes.plane<uint16_t>(0));
}

void erase_values(const Output& out, Size size, int channels, const Erase& erase) {
  const auto erase_as = [&](auto* samples, const auto& encode) {
    erase_samples(samples, size, channels, out.format.channels_last, erase, encode);
  };
  auto* const shorts = reinterpret_cast<uint16_t*>(out.data);
  if (out.format.dtype == DType::kFloat16) {
    erase_as(shorts, [](float value) { return float16_bits(value); });
  } else if (out.format.dtype == DType::kBFloat16) {
    erase_as(shorts, [](float value) { return bfloat16_bits(value); });
  } else {
    erase_as(reinterpret_cast<float*>(out.data), [](float value) { return value; });
  }
}

}  // namespace headrace::image
