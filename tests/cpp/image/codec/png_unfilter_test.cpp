#include "image/codec/png_unfilter.h"

#include <array>
#include <cstdlib>

#include "image/picture.h"

namespace headrace::image {
namespace {

/// As the PNG standard defines it.
int predict_by_filter(int filter, int left, int up, int corner) {
  const auto distance = [&](int level) { return std::abs(left + up - corner - level); };
  const int nearest = std::ranges::min({left, up, corner}, {}, distance);
  return std::array{0, left, up, (left + up) / 2, nearest}[filter];
}

TEST(PngUnfilter, UndoesEachFilterOnRunsOfAnyLength) {
  Random random(1);
  for (int trial = 0; trial < 500; ++trial) {
    // Both rows start with the zero that lies to the left of the image.
    std::vector<uint8_t> above(2 + random.below(90));
    std::vector<uint8_t> row(above.size());
    const int run = 1 + (trial % 30);
    for (size_t x = 1; x < row.size(); ++x) {
      above[x] = random.below(run) == 0 ? random.bits() : above[x - 1];
      row[x] = trial % 2 == 0 ? row[x - 1] : above[x];
      if (random.below(run) == 0) row[x] = random.bits();
    }
    for (uint8_t filter = 0; filter <= kLastPngFilter; ++filter) {
      std::vector<uint8_t> stored = row;
      for (size_t x = 1; x < row.size(); ++x) {
        stored[x] -= predict_by_filter(filter, row[x - 1], above[x], above[x - 1]);
      }
      unfilter_png_row(filter, &above[1], &stored[1], std::ssize(row) - 1);
      ASSERT_EQ(stored, row) << int{filter};
    }
  }
}

}  // namespace
}  // namespace headrace::image
