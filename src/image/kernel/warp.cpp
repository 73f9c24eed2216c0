#include "image/kernel/warp.h"

#include <algorithm>
#include <array>

#include "image/affine.h"
#include "image/kernel/copy_window.h"
#include "image/kernel/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/kernel/warp.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "image/kernel/float_lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace headrace::image::HWY_NAMESPACE {
namespace {

using namespace float_lanes;  // NOLINT(google-build-using-namespace)

/// Where the pixels of one row of the result lie on one axis of the input, on which whole numbers
/// are the centres of pixels.
class Track {
 public:
  Track(const std::array<double, 3>& map, int y)
      : start_(static_cast<float>(apply_row(map, 0.5, y + 0.5) - 0.5)),
        step_(static_cast<float>(map[0])) {}

  [[nodiscard]] HWY_INLINE Floats at(ptrdiff_t x) const {
    const Floats columns = hn::Add(hn::Iota(kFloats, 0), hn::Set(kFloats, static_cast<float>(x)));
    return scale_add(columns, hn::Set(kFloats, step_), hn::Set(kFloats, start_));
  }

 private:
  float start_;
  float step_;
};

HWY_INLINE Ints clamp_index(Ints index, int low, int high) {
  return hn::Min(hn::Max(index, hn::Set(kInts, low)), hn::Set(kInts, high));
}

/// Gives each pixel of a row the index of the nearest one of the input, or -1.
void find_nearest(const Warp& warp, Size input, int y, int32_t* indices) {
  const Track across(warp.to_input.x, y);
  const Track down(warp.to_input.y, y);
  for (ptrdiff_t x = 0; x < warp.size.width; x += kLanes) {
    const Ints column = hn::NearestInt(across.at(x));
    const Ints row = hn::NearestInt(down.at(x));
    const Ints inner_column = clamp_index(column, 0, input.width - 1);
    const Ints inner_row = clamp_index(row, 0, input.height - 1);
    const Ints index = hn::Add(hn::Mul(inner_row, hn::Set(kInts, input.width)), inner_column);
    const auto inside = hn::And(hn::Eq(column, inner_column), hn::Eq(row, inner_row));
    hn::StoreU(hn::IfThenElse(inside, index, hn::Set(kInts, -1)), kInts, indices + x);
  }
}

template <typename T>
void pick_nearest(const Planes& in, const Warp& warp, const Planes& out, Scratch& scratch) {
  const ptrdiff_t width = warp.size.width;
  auto* const indices =
      reinterpret_cast<int32_t*>(scratch.take((width + kLanes) * sizeof(int32_t)));
  for (int y = 0; y < warp.size.height; ++y) {
    find_nearest(warp, in.size, y, indices);
    // A line crosses a rectangle only once, and rounding keeps the order of its points.
    ptrdiff_t begin = 0;
    ptrdiff_t end = width;
    while (begin < end && indices[begin] < 0) ++begin;
    while (begin < end && indices[end - 1] < 0) --end;
    for (int c = 0; c < in.channels; ++c) {
      const T* HWY_RESTRICT const plane = in.plane<T>(c);
      T* HWY_RESTRICT const row = out.plane<T>(c) + (y * width);
      const auto fill = static_cast<T>(warp.outside.fill[std::min(c, 2)]);
      std::fill(row, row + begin, fill);
      HWY_UNROLL(8)
      for (ptrdiff_t x = begin; x < end; ++x) row[x] = plane[std::max(indices[x], 0)];
      std::fill(row + end, row + width, fill);
    }
  }
}

/// The width of the border around the copy that blending reads from.
constexpr int kBorder = 2;

/// What blending needs to know of one axis, for a vector of pixels.
template <size_t kTaps>
struct Footprint {
  Ints first;  ///< In the bordered copy.
  std::array<Floats, kTaps> weights;
  Floats coverage;  ///< How much of the pixel lies in the image.
};

template <size_t kTaps>
HWY_INLINE Footprint<kTaps> footprint(Floats place, int length) {
  const Floats zero = hn::Zero(kFloats);
  const Floats one = splat(1);
  const Floats near = clamp(place, splat(-1), splat(length));
  const Floats whole = hn::Floor(near);
  const Floats t = hn::Sub(near, whole);
  const Floats u = hn::Sub(one, t);
  const Ints first = hn::Add(hn::NearestInt(whole), hn::Set(kInts, kBorder + 1 - (kTaps / 2)));
  const Ints safe = clamp_index(first, 0, length + (2 * kBorder) - static_cast<int>(kTaps));
  if constexpr (kTaps == 2) {
    const Floats covered = hn::Min(hn::Add(near, one), hn::Sub(splat(length), near));
    return {safe, {u, t}, clamp(covered, zero, one)};
  } else {
    // This is Keys' cubic with a = -1.
    const Floats tu = hn::Mul(t, u);
    const Floats tuu = hn::Mul(tu, u);
    const Floats ttu = hn::Mul(tu, t);
    const auto inside = hn::And(hn::Ge(near, splat(-0.5)), hn::Lt(near, splat(length - 0.5)));
    return {safe,
            {hn::Neg(tuu), hn::Add(u, tuu), hn::Add(t, ttu), hn::Neg(ttu)},
            hn::IfThenElseZero(inside, one)};
  }
}

/// Blends `kTaps` neighbours from each of the byte offsets. One 32-bit load holds several.
template <typename T, size_t kTaps>
HWY_INLINE Floats blend_across(const T* row, Ints offsets,
                               const std::array<Floats, kTaps>& weights) {
  constexpr size_t kInWord = sizeof(int32_t) / sizeof(T);
  const Ints mask = hn::Set(kInts, (1 << (8 * sizeof(T))) - 1);
  Floats sum = hn::Zero(kFloats);
  Ints words = hn::Zero(kInts);
  HWY_UNROLL(4)
  for (size_t k = 0; k < kTaps; ++k) {
    words = k % kInWord == 0
                ? hn::GatherOffset(kInts, reinterpret_cast<const int32_t*>(row + k), offsets)
                : hn::ShiftRight<8 * sizeof(T)>(words);
    sum = scale_add(hn::ConvertTo(kFloats, hn::And(words, mask)), weights[k], sum);
  }
  return sum;
}

template <typename T, size_t kTaps>
void blend_warped(const Planes& in, const Warp& warp, const Planes& out, Scratch& scratch) {
  const Size size = in.size;
  Pass border = Pass::unchanged(size);
  border.window = {-kBorder, -kBorder, {size.height + (2 * kBorder), size.width + (2 * kBorder)}};
  border.padding = {kTaps == 2 ? PaddingMode::kConstant : PaddingMode::kEdge, warp.zero};
  const Planes source = Planes::in(scratch, border.window.size, in.channels, in.sample_bytes);
  copy_window(in.view(), border, source.data);
  const ptrdiff_t stride = source.size.width;
  const ptrdiff_t width = warp.size.width;
  const bool fills = warp.blends_fill || kTaps > 2;

  for (int y = 0; y < warp.size.height; ++y) {
    const Track across(warp.to_input.x, y);
    const Track down(warp.to_input.y, y);
    for (ptrdiff_t x = 0; x < width; x += kLanes) {
      const Footprint<kTaps> columns = footprint<kTaps>(across.at(x), size.width);
      const Footprint<kTaps> rows = footprint<kTaps>(down.at(x), size.height);
      const Ints index = hn::Add(hn::Mul(rows.first, hn::Set(kInts, stride)), columns.first);
      const Ints offsets = sizeof(T) == 1 ? index : hn::Add(index, index);
      const Floats coverage = fills ? hn::Mul(rows.coverage, columns.coverage) : splat(1);
      for (int c = 0; c < in.channels; ++c) {
        const Floats fill = splat(static_cast<double>(warp.outside.fill[c]));
        Floats sum = hn::Zero(kFloats);
        HWY_UNROLL(4)
        for (size_t k = 0; k < kTaps; ++k) {
          const Floats row =
              blend_across(source.plane<T>(c) + (k * stride), offsets, columns.weights);
          sum = scale_add(row, rows.weights[k], sum);
        }
        const Floats value = scale_add(hn::Sub(sum, fill), coverage, fill);
        T* const result = out.plane<T>(c) + (y * width) + x;
        if (x + kLanes <= width) {
          store_rounded(value, result);
        } else {
          std::array<T, kLanes> rest{};
          store_rounded(value, rest.data());
          std::copy_n(rest.data(), width - x, result);
        }
      }
    }
  }
}

void warp_planes(const Planes& in, const Warp& warp, const Planes& out, Scratch& scratch) {
  const bool bytes = in.sample_bytes == 1;
  if (warp.interpolation == Interpolation::kBilinear) {
    (bytes ? blend_warped<uint8_t, 2> : blend_warped<uint16_t, 2>)(in, warp, out, scratch);
  } else if (warp.interpolation == Interpolation::kBicubic) {
    (bytes ? blend_warped<uint8_t, 4> : blend_warped<uint16_t, 4>)(in, warp, out, scratch);
  } else {
    with_sample_type(in.sample_bytes,
                     [&]<typename T>() { pick_nearest<T>(in, warp, out, scratch); });
  }
}

}  // namespace
}  // namespace headrace::image::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::image {

HWY_EXPORT(warp_planes);

void warp(const Planes& in, const Warp& warp, const Planes& out, Scratch& scratch) {
  HWY_DYNAMIC_DISPATCH(warp_planes)(in, warp, out, scratch);
}

}  // namespace headrace::image
#endif
