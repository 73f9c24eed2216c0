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

int position(const AxisWindow& axis, int output) {
  return axis.start + (axis.reversed ? axis.length - 1 - output : output);
}

void allot(Taps& taps, int count) {
  const size_t padded = size_t{kBlock} * ((taps.outputs + kBlock - 1) / kBlock);
  taps.count = count;
  taps.first.resize(padded);
  taps.weights.resize(padded * count);
}

/// `pick` maps a position on the scaled axis to the one input that it copies.
template <typename Pick>
void fill_picking(Taps& taps, const AxisWindow& axis, Pick pick) {
  allot(taps, 1);
  for (int i = 0; i < axis.length; ++i) {
    taps.first[i] = std::min(pick(position(axis, i)), axis.input - 1);
  }
  std::ranges::fill(taps.weights, Taps::Weight{Taps::kOne, Taps::kOne});
}

/// Computes the weights of a block of outputs, whose first inputs lie at `distance` from their
/// centres.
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
      // The bias makes the cast floor.
      const float biased = (sum[i] * unit[i]) + (Taps::kOne + 0.5F);
      const int due = static_cast<int>(biased) - Taps::kOne;
      const auto share = static_cast<int16_t>(due - given[i]);
      weights[i] = {share, share};
      given[i] = due;
    }
  }
}

template <typename Filter>
void fill_blending(Taps& taps, const AxisWindow axis) {
  const double scale = axis.extent() / axis.scaled;
  // Antialiasing: when shrinking, the filter widens to cover every input.
  const double radius = Filter::kRadius * std::max(scale, 1.0);
  const auto step = static_cast<float>(Filter::kRadius / radius);
  const int count = std::min(static_cast<int>(std::ceil(2 * radius)), axis.input);
  allot(taps, count);

  for (int block = 0; block < axis.length; block += kBlock) {
    std::array<float, kBlock> distance{};
    int* first = &taps.first[block];
    for (int i = 0; i < kBlock; ++i) {
      const int output = std::min(block + i, axis.length - 1);
      const double center = (scale * (position(axis, output) + 0.5)) - 0.5 + axis.cut_before;
      const double past_edge = center - radius + 1;
      first[i] = std::min(std::max(static_cast<int>(past_edge), 0), axis.input - count);
      distance[i] = static_cast<float>(first[i] - center);
    }
    weigh_block<Filter>(distance, step, count, &taps.weights[static_cast<size_t>(block) * count]);
  }
}

void fill(Taps& taps, const AxisWindow& axis, Interpolation interpolation) {
  if (axis.input == axis.scaled && axis.extent() == axis.input) {
    fill_picking(taps, axis, [](int x) { return x; });
    return;
  }
  // torch computes the nearest input in single precision, so this does too.
  const float scale = static_cast<float>(axis.input) / static_cast<float>(axis.scaled);
  const float offset = interpolation == Interpolation::kNearestExact ? 0.5F : 0.0F;
  switch (interpolation) {
    case Interpolation::kBilinear:
      fill_blending<Tent>(taps, axis);
      break;
    case Interpolation::kBicubic:
      fill_blending<Cubic>(taps, axis);
      break;
    case Interpolation::kNearest:
    case Interpolation::kNearestExact:
      fill_picking(taps, axis, [=](int x) {
        return static_cast<int>((static_cast<float>(x) + offset) * scale);
      });
      break;
  }
}

}  // namespace

void Taps::compute(const AxisWindow& axis, Interpolation interpolation) {
  outputs = axis.length;
  fill(*this, axis, interpolation);

  const int last = first[outputs - 1];
  const int start = std::min(first[0], last);
  input_start = start;
  input_length = std::max(first[0], last) + count - start;
  std::fill(first.begin() + outputs, first.end(), last);
  for (int& index : first) index -= start;
}

}  // namespace headrace::image
