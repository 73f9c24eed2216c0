#include "image/kernel/color.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "image/kernel/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/kernel/color.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "image/kernel/float_lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace headrace::image::HWY_NAMESPACE {
namespace {

using namespace float_lanes;  // NOLINT(google-build-using-namespace)

template <size_t kCount>
using Pixel = std::array<Floats, kCount>;

template <typename T>
constexpr double kWhite = std::numeric_limits<T>::max();

template <size_t kCount, typename T, typename Change>
HWY_INLINE void change_vector(T* samples, ptrdiff_t stride, const Change& change) {
  Pixel<kCount> pixel;
  HWY_UNROLL(3)
  for (size_t c = 0; c < kCount; ++c) pixel[c] = load(samples + (c * stride));
  change(pixel);
  HWY_UNROLL(3)
  for (size_t c = 0; c < kCount; ++c) store_truncated(pixel[c], samples + (c * stride));
}

/// Calls `change` on vectors from `kCount` consecutive planes of `length` samples each.
template <size_t kCount, typename T, typename Change>
void change_planes(T* samples, ptrdiff_t length, const Change change) {
  ptrdiff_t done = 0;
  for (; done + kLanes <= length; done += kLanes)
    change_vector<kCount>(samples + done, length, change);
  // A whole vector would reach into the next plane.
  std::array<T, kCount * kLanes> rest{};
  for (size_t c = 0; c < kCount; ++c)
    std::copy_n(samples + (c * length) + done, length - done, &rest[c * kLanes]);
  change_vector<kCount>(rest.data(), kLanes, change);
  for (size_t c = 0; c < kCount; ++c)
    std::copy_n(&rest[c * kLanes], length - done, samples + (c * length) + done);
}

template <typename T>
void scale_samples(T* samples, ptrdiff_t count, double factor, double addend) {
  const Floats times = splat(factor);
  const Floats plus = splat(addend);
  change_planes<1>(samples, count,
                   [=](Pixel<1>& pixel) HWY_ATTR { pixel[0] = scale_add(pixel[0], times, plus); });
}

HWY_INLINE Floats gray_of(const Pixel<3>& pixel) {
  const Floats red = hn::Mul(pixel[0], splat(0.2989));
  return hn::Floor(scale_add(pixel[2], splat(0.114), scale_add(pixel[1], splat(0.587), red)));
}

template <typename T>
double mean_gray(const Planes& planes) {
  constexpr ptrdiff_t kRun = 4096;  // The sum of so many samples fits 32 bits.
  const ptrdiff_t pixels = area(planes.size);
  const T* const samples = planes.plane<T>(0);
  int64_t total = 0;
  for (ptrdiff_t start = 0; start < pixels; start += kRun) {
    const ptrdiff_t end = std::min(start + kRun, pixels);
    Ints sums = hn::Zero(kInts);
    for (ptrdiff_t i = start; i < end; i += kLanes) {
      const T* const at = samples + i;
      const Floats gray = planes.channels == 1
                              ? load(at)
                              : gray_of({load(at), load(at + pixels), load(at + (2 * pixels))});
      const Ints whole = hn::NearestInt(gray);
      sums = hn::Add(
          sums, i + kLanes <= end ? whole : hn::IfThenElseZero(hn::FirstN(kInts, end - i), whole));
    }
    total += hn::GetLane(hn::SumOfLanes(kInts, sums));
  }
  return static_cast<double>(total) / static_cast<double>(pixels);
}

template <typename T>
void blend_with_gray(const Planes& planes, double factor) {
  const Floats of_color = splat(factor);
  const Floats of_gray = splat(1 - factor);
  change_planes<3>(planes.plane<T>(0), area(planes.size), [=](Pixel<3>& pixel) HWY_ATTR {
    const Floats gray = hn::Mul(gray_of(pixel), of_gray);
    for (Floats& value : pixel) value = scale_add(value, of_color, gray);
  });
}

/// Hue is counted in sixths of the circle, times the chroma, which needs no division. A channel is
/// at the pixel's maximum within one sixth of its own hue, and at the minimum from two sixths away.
template <typename T>
void shift_hue(const Planes& planes, double shift) {
  const Floats sixths = splat(6 * shift);
  // torchvision's way back from floats to levels stretches them by almost one level.
  const Floats stretch = splat((kWhite<T> + 0.999) / kWhite<T>);
  change_planes<3>(planes.plane<T>(0), area(planes.size), [=](Pixel<3>& pixel) HWY_ATTR {
    const auto [red, green, blue] = pixel;
    const Floats high = hn::Max(red, hn::Max(green, blue));
    const Floats low = hn::Min(red, hn::Min(green, blue));
    const Floats one = hn::Sub(high, low);
    const Floats two = hn::Add(one, one);
    const Floats three = hn::Add(two, one);
    const Floats six = hn::Add(three, three);
    // This counts from green, so that a shifted hue is within one turn of each channel's own.
    const Floats hue = hn::IfThenElse(
        hn::Eq(high, red), hn::Sub(hn::Sub(green, blue), two),
        hn::IfThenElse(hn::Eq(high, green), hn::Sub(blue, red), hn::Add(hn::Sub(red, green), two)));
    const Floats shifted = scale_add(one, sixths, hue);
    const Floats peak = hn::Add(high, one);
    pixel = {hn::Add(shifted, two), shifted, hn::Sub(shifted, two)};
    for (Floats& value : pixel) {
      const Floats one_way = hn::Abs(value);
      const Floats distance = hn::Min(one_way, hn::Abs(hn::Sub(six, one_way)));
      value = hn::Mul(clamp(hn::Sub(peak, distance), low, high), stretch);
    }
  });
}

template <typename T>
void stretch_contrast(T* samples, ptrdiff_t count) {
  const hn::CappedTag<T, 32 / sizeof(T)> whole;
  constexpr ptrdiff_t kStep = hn::MaxLanes(whole);
  std::array<T, 2 * kStep> ends{};
  auto lows = hn::Set(whole, samples[0]);
  auto highs = lows;
  ptrdiff_t done = 0;
  for (; done + kStep <= count; done += kStep) {
    lows = hn::Min(lows, hn::LoadU(whole, samples + done));
    highs = hn::Max(highs, hn::LoadU(whole, samples + done));
  }
  hn::StoreU(lows, whole, ends.data());
  hn::StoreU(highs, whole, ends.data() + kStep);
  auto [low, high] = std::ranges::minmax(ends);
  for (; done < count; ++done) {
    low = std::min(low, samples[done]);
    high = std::max(high, samples[done]);
  }
  if (low == high) return;
  const Floats black = splat(low);
  const Floats unit = hn::Mul(splat(high - low), splat(1 / kWhite<T>));
  change_planes<1>(samples, count, [=](Pixel<1>& pixel) HWY_ATTR {
    pixel[0] = hn::Div(hn::Sub(pixel[0], black), unit);
  });
}

/// As in torchvision, 16-bit samples are equalised by their high byte.
template <typename T>
void equalize(T* samples, ptrdiff_t count) {
  constexpr int kShift = 8 * (sizeof(T) - 1);
  // Neighbours are often equal, and with one count for each level they would wait for each other.
  std::array<std::array<uint32_t, 256>, 4> counts{};
  ptrdiff_t done = 0;
  for (; done + 4 <= count; done += 4) {
    HWY_UNROLL(4)
    for (int k = 0; k < 4; ++k) ++counts[k][samples[done + k] >> kShift];
  }
  for (; done < count; ++done) ++counts[0][samples[done] >> kShift];
  std::array<int64_t, 256> below{};
  int64_t total = 0;
  int64_t below_brightest = 0;
  for (size_t level = 0; level < 256; ++level) {
    below[level] = total;
    for (const auto& part : counts) total += part[level];
    if (total > below[level]) below_brightest = below[level];
  }
  const int64_t step = below_brightest / 255;
  if (step == 0) return;
  std::array<T, 256> table{};
  for (size_t level = 0; level < 256; ++level) {
    const int64_t spread = std::min<int64_t>((below[level] + (step / 2)) / step, 255);
    table[level] = static_cast<T>(spread * (std::numeric_limits<T>::max() / 255));
  }
  HWY_UNROLL(8)
  for (ptrdiff_t i = 0; i < count; ++i) samples[i] = table[samples[i] >> kShift];
}

template <typename T>
void posterize(T* samples, ptrdiff_t count, double bits) {
  const double step = (kWhite<T> + 1) / std::exp2(bits);
  const Floats down = splat(1 / step);
  const Floats up = splat(step);
  change_planes<1>(samples, count, [=](Pixel<1>& pixel) HWY_ATTR {
    pixel[0] = hn::Mul(hn::Floor(hn::Mul(pixel[0], down)), up);
  });
}

template <typename T>
void solarize(T* samples, ptrdiff_t count, double threshold) {
  const Floats from = splat(threshold);
  change_planes<1>(samples, count, [=](Pixel<1>& pixel) HWY_ATTR {
    pixel[0] =
        hn::IfThenElse(hn::Lt(pixel[0], from), pixel[0], hn::Sub(splat(kWhite<T>), pixel[0]));
  });
}

template <typename T>
void adjust_samples(const Planes& planes, const Adjust& adjust) {
  using enum Adjust::Kind;
  const ptrdiff_t pixels = area(planes.size);
  const ptrdiff_t count = pixels * planes.channels;
  T* const samples = planes.plane<T>(0);
  const double amount = adjust.amount;
  switch (adjust.kind) {
    case kBrightness:
      return scale_samples(samples, count, amount, 0);
    case kContrast:
      return scale_samples(samples, count, amount, (1 - amount) * mean_gray<T>(planes));
    case kSaturation:
    case kGrayscale:
      if (planes.channels == 3) blend_with_gray<T>(planes, adjust.kind == kGrayscale ? 0 : amount);
      return;
    case kHue:
      if (planes.channels == 3) shift_hue<T>(planes, amount);
      return;
    case kPosterize:
      return posterize(samples, count, amount);
    case kSolarize:
      return solarize(samples, count, amount);
    case kAutocontrast:
      for (int c = 0; c < planes.channels; ++c) stretch_contrast(planes.plane<T>(c), pixels);
      return;
    case kEqualize:
      for (int c = 0; c < planes.channels; ++c) equalize(planes.plane<T>(c), pixels);
      return;
  }
}

void adjust_planes(const Planes& planes, const Adjust& adjust) {
  planes.sample_bytes == 1 ? adjust_samples<uint8_t>(planes, adjust)
                           : adjust_samples<uint16_t>(planes, adjust);
}

}  // namespace
}  // namespace headrace::image::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::image {

HWY_EXPORT(adjust_planes);

void adjust_color(const Planes& planes, const Adjust& adjust) {
  HWY_DYNAMIC_DISPATCH(adjust_planes)(planes, adjust);
}

}  // namespace headrace::image
#endif
