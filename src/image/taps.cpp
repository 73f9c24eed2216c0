#include "image/taps.h"

#include <algorithm>
#include <cmath>
#include <cstddef>

namespace headrace::image {
namespace {

struct Tent {
  static constexpr double kRadius = 1;
  static double at(double x) { return (1 - x + std::abs(1 - x)) / 2; }  // max(1 - x, 0), no branch
};

/// Keys' cubic with a = -1/2.
struct Cubic {
  static constexpr double kRadius = 2;
  static double at(double x) {
    if (x < 1) return (((1.5 * x) - 2.5) * x * x) + 1;
    return x < 2 ? -0.5 * (x - 1) * (x - 2) * (x - 2) : 0;
  }
};

int position(const Stretch& stretch, int output) {
  return stretch.start + (stretch.reversed ? stretch.length - 1 - output : output);
}

void allot(Taps& taps, int count) {
  const size_t padded = size_t{Taps::kBlock} * ((taps.outputs + Taps::kBlock - 1) / Taps::kBlock);
  taps.count = count;
  taps.first.resize(padded);
  taps.weights.resize(padded * count);
}

/// `pick` maps a position on the scaled axis to the one input that it copies.
template <typename Pick>
void fill_picking(Taps& taps, const Stretch& stretch, Pick pick) {
  allot(taps, 1);
  for (int i = 0; i < stretch.length; ++i) {
    taps.first[i] = std::min(pick(position(stretch, i)), stretch.input - 1);
  }
  std::ranges::fill(taps.weights, Taps::Weight{Taps::kOne, Taps::kOne});
}

template <typename Filter>
void fill_blending(Taps& taps, const Stretch& stretch) {
  const double scale = static_cast<double>(stretch.input) / stretch.scaled;
  // Antialiasing: when shrinking, the filter widens to cover every input.
  const double radius = Filter::kRadius * std::max(scale, 1.0);
  const double step = Filter::kRadius / radius;
  const int count = std::min(static_cast<int>(std::ceil(2 * radius)), stretch.input);
  allot(taps, count);

  Taps::Weight* weight = taps.weights.data();
  for (int i = 0; i < stretch.length; ++i) {
    const double center = scale * (position(stretch, i) + 0.5);
    const double edge = center - radius + 0.5;
    const int first = std::clamp(static_cast<int>(edge), 0, stretch.input - count);
    taps.first[i] = first;
    const auto value = [&](int k) { return Filter::at(std::abs(first + k + 0.5 - center) * step); };

    double total = 0;
    for (int k = 0; k < count; ++k) total += value(k);
    // Rounding the running sum, not each weight, keeps the total exact.
    const double unit = Taps::kOne / total;
    double sum = 0;
    int given = 0;
    for (int k = 0; k < count; ++k) {
      sum += value(k);
      const double biased = (sum * unit) + Taps::kOne + 0.5;  // Positive, so the cast is a floor.
      const int due = static_cast<int>(biased) - Taps::kOne;
      const auto share = static_cast<int16_t>(due - given);
      *weight++ = {share, share};
      given = due;
    }
  }
}

void fill(Taps& taps, const Stretch& stretch, Interpolation interpolation) {
  if (stretch.input == stretch.scaled) {
    fill_picking(taps, stretch, [](int x) { return x; });
    return;
  }
  // In single precision, as torch picks.
  const float scale = static_cast<float>(stretch.input) / static_cast<float>(stretch.scaled);
  const float offset = interpolation == Interpolation::kNearestExact ? 0.5F : 0.0F;
  switch (interpolation) {
    case Interpolation::kBilinear:
      fill_blending<Tent>(taps, stretch);
      break;
    case Interpolation::kBicubic:
      fill_blending<Cubic>(taps, stretch);
      break;
    case Interpolation::kNearest:
    case Interpolation::kNearestExact:
      fill_picking(taps, stretch, [=](int x) {
        return static_cast<int>((static_cast<float>(x) + offset) * scale);
      });
      break;
  }
}

}  // namespace

void Taps::compute(const Stretch& stretch, Interpolation interpolation) {
  outputs = stretch.length;
  fill(*this, stretch, interpolation);

  const int last = first[outputs - 1];
  const int start = std::min(first[0], last);
  input_start = start;
  input_length = std::max(first[0], last) + count - start;
  std::fill(first.begin() + outputs, first.end(), last);
  for (int& index : first) index -= start;
}

}  // namespace headrace::image
