#include "image/kernel/taps.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>

namespace headrace::image {
namespace {

constexpr int kBlock = Taps::kBlock;

/// `max(x, 0)` in a form that compilers vectorise.
float positive_part(float x) {
  return (x + std::abs(x)) * 0.5F;
}

struct Tent {
  static constexpr double kRadius = 1;
  static float at(float x) { return positive_part(1 - x); }
};

/// Keys' cubic with a = -1/2.
struct Cubic {
  static constexpr double kRadius = 2;
  static float at(float x) {
    if (x < 1) return (((1.5F * x) - 2.5F) * x * x) + 1;
    return x < 2 ? -0.5F * (x - 1) * (x - 2) * (x - 2) : 0;
  }
};

int position(const AxisWindow& stretch, int output) {
  return stretch.start + (stretch.reversed ? stretch.length - 1 - output : output);
}

void allot(Taps& taps, int count) {
  const size_t padded = size_t{kBlock} * ((taps.outputs + kBlock - 1) / kBlock);
  taps.count = count;
  taps.first.resize(padded);
  taps.weights.resize(padded * count);
}

/// `pick` maps a position on the scaled axis to the one input that it copies.
template <typename Pick>
void fill_picking(Taps& taps, const AxisWindow& stretch, Pick pick) {
  allot(taps, 1);
  for (int i = 0; i < stretch.length; ++i) {
    taps.first[i] = std::min(pick(position(stretch, i)), stretch.input - 1);
  }
  std::ranges::fill(taps.weights, Taps::Weight{Taps::kOne, Taps::kOne});
}

/// The weights of a block of outputs, whose first inputs lie at `distance` from their centres.
template <typename Filter>
void weigh_block(const std::array<float, kBlock>& distance, float step, int count,
                 Taps::Weight* weights) {
  const auto value = [&](int i, int k) {
    return Filter::at(std::abs(distance[i] + static_cast<float>(k)) * step);
  };
  std::array<float, kBlock> unit{};
  for (int k = 0; k < count; ++k) {
    for (int i = 0; i < kBlock; ++i) unit[i] += value(i, k);
  }
  for (float& total : unit) total = Taps::kOne / total;

  // Rounding the running sum, not each weight, keeps the total exact.
  std::array<float, kBlock> sum{};
  std::array<int, kBlock> given{};
  for (int k = 0; k < count; ++k, weights += kBlock) {
    for (int i = 0; i < kBlock; ++i) {
      sum[i] += value(i, k);
      const float biased = (sum[i] * unit[i]) + (Taps::kOne + 0.5F);  // So that the cast floors.
      const int due = static_cast<int>(biased) - Taps::kOne;
      const auto share = static_cast<int16_t>(due - given[i]);
      weights[i] = {share, share};
      given[i] = due;
    }
  }
}

template <typename Filter>
void fill_blending(Taps& taps, const AxisWindow stretch) {
  const double scale = static_cast<double>(stretch.input) / stretch.scaled;
  // Antialiasing: when shrinking, the filter widens to cover every input.
  const double radius = Filter::kRadius * std::max(scale, 1.0);
  const auto step = static_cast<float>(Filter::kRadius / radius);
  const int count = std::min(static_cast<int>(std::ceil(2 * radius)), stretch.input);
  allot(taps, count);

  for (int block = 0; block < stretch.length; block += kBlock) {
    std::array<float, kBlock> distance{};
    int* first = &taps.first[block];
    for (int i = 0; i < kBlock; ++i) {
      const int output = std::min(block + i, stretch.length - 1);
      const double center = (scale * (position(stretch, output) + 0.5)) - 0.5;
      const double past_edge = center - radius + 1;
      first[i] = std::min(std::max(static_cast<int>(past_edge), 0), stretch.input - count);
      distance[i] = static_cast<float>(first[i] - center);
    }
    weigh_block<Filter>(distance, step, count, &taps.weights[static_cast<size_t>(block) * count]);
  }
}

void fill(Taps& taps, const AxisWindow& stretch, Interpolation interpolation) {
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

void Taps::compute(const AxisWindow& stretch, Interpolation interpolation) {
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
