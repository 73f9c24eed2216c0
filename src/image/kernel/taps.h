#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "headrace/image.h"

namespace headrace::image {

/// A range of one axis, after the axis is scaled from `input` to `scaled` samples.
struct AxisWindow {
  int input = 0;
  int scaled = 0;
  int start = 0;
  int length = 0;
  bool reversed = false;

  /// A crop of a reduced image can start and end within a sample. These are the shares of the first
  /// and the last input that lie outside it.
  double cut_before = 0;
  double cut_after = 0;

  [[nodiscard]] double extent() const { return input - cut_before - cut_after; }
};

/// The filter taps for resampling one axis. Each output is a weighted sum of `count` consecutive
/// inputs.
struct Taps {
  /// The tables are padded to a multiple of this many outputs, so the kernel needs no loop for a
  /// remainder.
  static constexpr int kBlock = 32;
  /// Each output's weights add up to this, exactly.
  static constexpr int kOne = 1 << 14;

  /// A weight is stored twice, since x86 broadcasts 32 bits from memory more cheaply than 16.
  struct Weight {
    int16_t value;
    int16_t copy;
  };

  int outputs = 0;
  int count = 0;
  int input_start = 0;  ///< This and `input_length` give the inputs that any output reads.
  int input_length = 0;
  std::vector<int> first;       ///< Each output's first input, counted from `input_start`.
  std::vector<Weight> weights;  ///< Its shape is [block, count, output in the block].

  /// Returns an output's first weight. Its next weight is `kBlock` further on, and the next
  /// output's is adjacent.
  [[nodiscard]] const Weight* weights_of(ptrdiff_t output) const {
    const ptrdiff_t within = output & (kBlock - 1);
    return &weights[((output - within) * count) + within];
  }

  /// Fills the tables with torch's filter, reusing their memory.
  void compute(const AxisWindow& axis, Interpolation interpolation);
};

}  // namespace headrace::image
