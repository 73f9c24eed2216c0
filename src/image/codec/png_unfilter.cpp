#include "image/codec/png_unfilter.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace headrace::image {
namespace {

enum PngFilter : uint8_t { kFilterNone, kFilterSub, kFilterUp, kFilterAverage, kFilterPaeth };

/// Sub and Paeth make each byte wait for the one before it. In a mask nearly all differences are
/// zero, so these filters look at this many at once, and skip the arithmetic if they are.
constexpr ptrdiff_t kFlatRun = sizeof(uint64_t);

bool starts_flat_run(const uint8_t* differences, ptrdiff_t count) {
  if (count < kFlatRun) return false;
  uint64_t word = 0;
  std::memcpy(&word, differences, kFlatRun);
  return word == 0;
}

void undo_sub(uint8_t* row, ptrdiff_t count) {
  uint8_t left = 0;
  for (ptrdiff_t x = 0; x < count;) {
    for (; starts_flat_run(row + x, count - x); x += kFlatRun) std::memset(row + x, left, kFlatRun);
    for (const ptrdiff_t end = std::min(x + kFlatRun, count); x < end; ++x) left = row[x] += left;
  }
}

void undo_up(const uint8_t* __restrict above, uint8_t* __restrict row, ptrdiff_t count) {
  for (ptrdiff_t x = 0; x < count; ++x) row[x] += above[x];
}

void undo_average(const uint8_t* above, uint8_t* row, ptrdiff_t count) {
  uint8_t left = 0;
  for (ptrdiff_t x = 0; x < count; ++x) left = row[x] += (left + above[x]) / 2;
}

int paeth_prediction(int left, int up, int corner) {
  const int from_left = std::abs(up - corner);
  const int from_up = std::abs(left - corner);
  const int from_corner = std::abs(left + up - (2 * corner));
  const int other = from_up <= from_corner ? up : corner;
  return from_left <= std::min(from_up, from_corner) ? left : other;
}

void undo_paeth(const uint8_t* above, uint8_t* row, ptrdiff_t count) {
  uint8_t left = 0;
  uint8_t corner = 0;
  for (ptrdiff_t x = 0; x < count;) {
    // Once a byte equals the one above it, the next is predicted to do so too.
    for (; left == corner && starts_flat_run(row + x, count - x); x += kFlatRun) {
      std::memcpy(row + x, above + x, kFlatRun);
      left = corner = above[x + kFlatRun - 1];
    }
    for (const ptrdiff_t end = std::min(x + kFlatRun, count); x < end; ++x) {
      left = row[x] += paeth_prediction(left, above[x], corner);
      corner = above[x];
    }
  }
}

}  // namespace

void unfilter_png_row(uint8_t filter, const uint8_t* above, uint8_t* row, ptrdiff_t count) {
  if (filter == kFilterSub) undo_sub(row, count);
  if (filter == kFilterUp) undo_up(above, row, count);
  if (filter == kFilterAverage) undo_average(above, row, count);
  if (filter == kFilterPaeth) undo_paeth(above, row, count);
}

}  // namespace headrace::image
