#include "dataset/transforms/interleave.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/memory/fixed_copy.h"

namespace headrace::dataset {
namespace {

using Four = uint32_t __attribute__((vector_size(16)));

/// Four columns of four bytes, the usual case of a float32 matrix, as 4x4 transpositions. Returns
/// the number of rows done.
int64_t interleave_four(std::span<const std::byte* const, 4> columns, int64_t rows, std::byte* out,
                        int64_t stride) {
  const std::array from = {columns[0], columns[1], columns[2], columns[3]};
  int64_t row = 0;
  for (; row + 4 <= rows; row += 4) {
    const auto load = [&](int column) {
      Four values;
      std::memcpy(&values, from[column] + (4 * row), sizeof values);
      return values;
    };
    const auto store = [&](int offset, Four values) {
      std::memcpy(out + ((row + offset) * stride), &values, sizeof values);
    };
    const Four low01 = __builtin_shufflevector(load(0), load(1), 0, 4, 1, 5);
    const Four high01 = __builtin_shufflevector(load(0), load(1), 2, 6, 3, 7);
    const Four low23 = __builtin_shufflevector(load(2), load(3), 0, 4, 1, 5);
    const Four high23 = __builtin_shufflevector(load(2), load(3), 2, 6, 3, 7);
    store(0, __builtin_shufflevector(low01, low23, 0, 1, 4, 5));
    store(1, __builtin_shufflevector(low01, low23, 2, 3, 6, 7));
    store(2, __builtin_shufflevector(high01, high23, 0, 1, 4, 5));
    store(3, __builtin_shufflevector(high01, high23, 2, 3, 6, 7));
  }
  return row;
}

}  // namespace

void interleave(std::span<const std::byte* const> columns, std::span<const int64_t> widths,
                int64_t rows, std::byte* out, int64_t stride) {
  const auto four_from = [&](size_t first) {
    return first + 4 <= columns.size() &&
           std::ranges::all_of(widths.subspan(first, 4), [](int64_t width) { return width == 4; });
  };
  for (size_t i = 0; i < columns.size();) {
    // The last few of many columns go quickest as a group that overlaps the one before.
    if (i >= 4 && columns.size() - i < 4 && four_from(columns.size() - 4)) {
      out -= 4 * (i + 4 - columns.size());
      i = columns.size() - 4;
    }
    const bool four = four_from(i);
    const int64_t done =
        four ? interleave_four(columns.subspan(i).first<4>(), rows, out, stride) : 0;
    for (const size_t end = i + (four ? 4 : 1); i < end; ++i) {
      with_fixed_copy(widths[i], [=, from = columns[i], width = widths[i]](const auto& copy) {
        for (int64_t row = done; row < rows; ++row)
          copy(out + (row * stride), from + (row * width));
      });
      out += widths[i];
    }
  }
}

}  // namespace headrace::dataset
