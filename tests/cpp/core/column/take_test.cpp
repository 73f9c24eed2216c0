#include "core/column/take.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <vector>

#include "core/random.h"

namespace headrace {
namespace {

constexpr uint32_t kTableValues = 100;

void expect_plain_look_up(const std::vector<uint32_t>& indices) {
  for (const int64_t width : {1, 2, 3, 4, 8, 12}) {
    // The table starts at an odd address.
    std::vector<std::byte> bytes(1 + (kTableValues * width));
    for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<std::byte>(mix(i));
    const std::byte* const table = &bytes[1];
    std::vector<std::byte> expected((indices.size() + 16) * width);
    std::vector<std::byte> taken = expected;
    for (size_t i = 0; i < indices.size(); ++i)
      std::copy_n(table + (indices[i] * width), width, &expected[i * width]);
    take_values(table, width, indices, taken.data());
    ASSERT_TRUE(taken == expected) << width << " " << testing::PrintToString(indices);
  }
}

std::vector<uint32_t> last_indices(uint32_t count) {
  std::vector<uint32_t> indices(count);
  std::iota(indices.begin(), indices.end(), kTableValues - count);
  return indices;
}

TEST(TakeValues, CopiesAnyNumberOfConsecutiveOrScatteredValues) {
  Random random(1);
  for (uint32_t count = 0; count <= 70; ++count) {
    std::vector<uint32_t> indices = last_indices(count);
    expect_plain_look_up(indices);
    for (uint32_t& index : indices) index = random.below(kTableValues);
    expect_plain_look_up(indices);
  }
}

TEST(TakeValues, NoticesOneIndexThatIsOutOfSequence) {
  for (size_t place = 1; place < 40; ++place) {
    std::vector<uint32_t> indices = last_indices(40);
    std::swap(indices[place - 1], indices[place]);
    expect_plain_look_up(indices);
    indices[place - 1] = indices[place];
    expect_plain_look_up(indices);
  }
}

}  // namespace

}  // namespace headrace
