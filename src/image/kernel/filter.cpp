#include "image/kernel/filter.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

#include "image/kernel/copy_window.h"
#include "image/kernel/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/kernel/filter.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "image/kernel/float_lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace headrace::image::HWY_NAMESPACE {
namespace {

using namespace float_lanes;  // NOLINT(google-build-using-namespace)

/// So many independent sums keep the adders busy.
constexpr ptrdiff_t kSums = 4;
constexpr ptrdiff_t kBlock = kSums * kLanes;
using Block = std::array<Floats, kSums>;

/// The weights of a Gaussian from its centre outwards, without those too small to show.
std::vector<float> half_gaussian(int length, double sigma, double white) {
  std::vector<double> weights((length / 2) + 1);
  for (size_t k = 0; k < weights.size(); ++k) {
    const double distance = static_cast<double>(k) / sigma;
    weights[k] = std::exp(-distance * distance / 2);
  }
  double total = (2 * std::reduce(weights.begin(), weights.end())) - 1;
  const double negligible = total * 0.05 / white;
  double dropped = 0;
  while (weights.size() > 1 && dropped + (2 * weights.back()) < negligible) {
    dropped += 2 * weights.back();
    weights.pop_back();
  }
  total -= dropped;
  std::vector<float> shares(weights.size());
  for (size_t k = 0; k < weights.size(); ++k) shares[k] = static_cast<float>(weights[k] / total);
  return shares;
}

/// `row(k)` is where the values that lie `k` places from the centre start.
template <typename Row>
HWY_INLINE Block convolve(const float* weights, int radius, const Row& row) {
  Block sums;
  const Floats middle = hn::Set(kFloats, weights[0]);
  HWY_UNROLL(4)
  for (ptrdiff_t i = 0; i < kSums; ++i)
    sums[i] = hn::Mul(hn::LoadU(kFloats, row(0) + (i * kLanes)), middle);
  for (int k = 1; k <= radius; ++k) {
    const Floats weight = hn::Set(kFloats, weights[k]);
    const float* const before = row(-k);
    const float* const after = row(k);
    HWY_UNROLL(4)
    for (ptrdiff_t i = 0; i < kSums; ++i) {
      const Floats pair = hn::Add(hn::LoadU(kFloats, before + (i * kLanes)),
                                  hn::LoadU(kFloats, after + (i * kLanes)));
      sums[i] = scale_add(pair, weight, sums[i]);
    }
  }
  return sums;
}

/// `line` has room for the row and its reflections on both sides.
template <typename T>
void widen_row(const T* row, int width, int radius, float* line) {
  for (ptrdiff_t x = 0; x < width; x += kLanes) hn::StoreU(load(row + x), kFloats, line + x);
  for (int k = 1; k <= radius; ++k) {
    const bool near = k < width;
    line[-k] = row[near ? k : fold(-k, width, PaddingMode::kReflect)];
    line[width - 1 + k] =
        row[near ? width - 1 - k : fold(width - 1 + k, width, PaddingMode::kReflect)];
  }
}

/// Each row is blurred across into a ring of the rows that the blur down still needs. Rows are
/// written in order, so what a block writes past the end of one is replaced by the next.
template <typename T>
void blur_samples(const Planes& in, const Blur& blur, const Planes& out, Scratch& scratch) {
  constexpr double kWhite = std::numeric_limits<T>::max();
  const std::vector<float> across = half_gaussian(blur.kernel.width, blur.sigma, kWhite);
  const std::vector<float> down = half_gaussian(blur.kernel.height, blur.sigma, kWhite);
  const int reach = static_cast<int>(across.size()) - 1;
  const int radius = static_cast<int>(down.size()) - 1;
  const int height = in.size.height;
  const int width = in.size.width;
  const ptrdiff_t stride = (width + kBlock - 1) / kBlock * kBlock;
  const int slots = std::min((2 * radius) + 1, height);
  const ptrdiff_t line_floats = stride + (2 * reach);
  auto* const ring =
      reinterpret_cast<float*>(scratch.take(((slots * stride) + line_floats) * sizeof(float)));
  std::fill_n(ring + (slots * stride), line_floats, 0.0F);
  float* const line = ring + (slots * stride) + reach;
  std::vector<const float*> rows(height + (2 * radius));
  for (int y = -radius; y < height + radius; ++y)
    rows[y + radius] = ring + (fold(y, height, PaddingMode::kReflect) % slots * stride);

  for (int c = 0; c < in.channels; ++c) {
    for (int y = 0, next = 0; y < height; ++y) {
      for (; next < std::min(y + radius + 1, height); ++next) {
        widen_row(in.plane<T>(c) + (ptrdiff_t{next} * width), width, reach, line);
        float* const slot = ring + (next % slots * stride);
        for (ptrdiff_t x = 0; x < width; x += kBlock) {
          const Block sums = convolve(across.data(), reach, [=](int k) { return line + x + k; });
          HWY_UNROLL(4)
          for (ptrdiff_t i = 0; i < kSums; ++i)
            hn::StoreU(sums[i], kFloats, slot + x + (i * kLanes));
        }
      }
      const float* const* const around = &rows[y + radius];
      T* const result = out.plane<T>(c) + (ptrdiff_t{y} * width);
      for (ptrdiff_t x = 0; x < width; x += kBlock) {
        const Block sums = convolve(down.data(), radius, [=](int k) { return around[k] + x; });
        HWY_UNROLL(4)
        for (ptrdiff_t i = 0; i < kSums; ++i) store_rounded(sums[i], result + x + (i * kLanes));
      }
    }
  }
}

template <typename T>
HWY_INLINE Floats sum_of_three(const T* middle) {
  return hn::Add(hn::Add(load(middle - 1), load(middle)), load(middle + 1));
}

/// Blends each pixel with a smoothed one, in which it weighs five times as much as each neighbour.
template <typename T>
void sharpen_samples(const Planes& in, double factor, const Planes& out) {
  const ptrdiff_t height = in.size.height;
  const ptrdiff_t width = in.size.width;
  for (ptrdiff_t y = 0; y < in.channels * height; ++y) {
    const T* const row = in.plane<T>(0) + (y * width);
    T* const result = out.plane<T>(0) + (y * width);
    if (y % height == 0 || y % height == height - 1) {
      std::copy_n(row, width, result);
      continue;
    }
    for (ptrdiff_t x = 1; x < width - 1; x += kLanes) {
      const Floats own = load(row + x);
      const Floats nine = hn::Add(hn::Add(sum_of_three(row + x - width), sum_of_three(row + x)),
                                  sum_of_three(row + x + width));
      const Floats smooth = hn::Round(hn::Mul(scale_add(own, splat(4), nine), splat(1.0 / 13)));
      store_truncated(scale_add(hn::Sub(smooth, own), splat(1 - factor), own), result + x);
    }
    result[0] = row[0];
    result[width - 1] = row[width - 1];
  }
}

void blur_planes(const Planes& in, const Blur& blur, const Planes& out, Scratch& scratch) {
  in.sample_bytes == 1 ? blur_samples<uint8_t>(in, blur, out, scratch)
                       : blur_samples<uint16_t>(in, blur, out, scratch);
}

void sharpen_planes(const Planes& in, double factor, const Planes& out) {
  in.sample_bytes == 1 ? sharpen_samples<uint8_t>(in, factor, out)
                       : sharpen_samples<uint16_t>(in, factor, out);
}

}  // namespace
}  // namespace headrace::image::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::image {

HWY_EXPORT(blur_planes);
HWY_EXPORT(sharpen_planes);

void blur(const Planes& in, const Blur& blur, const Planes& out, Scratch& scratch) {
  HWY_DYNAMIC_DISPATCH(blur_planes)(in, blur, out, scratch);
}

void sharpen(const Planes& in, const Sharpen& sharpen, const Planes& out) {
  HWY_DYNAMIC_DISPATCH(sharpen_planes)(in, sharpen.factor, out);
}

}  // namespace headrace::image
#endif
