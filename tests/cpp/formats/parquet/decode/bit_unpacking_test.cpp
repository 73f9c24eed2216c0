#include "formats/parquet/decode/bit_unpacking.h"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <algorithm>
#include <vector>

#include "core/random.h"

namespace headrace::formats {
namespace {

/// Packs values a bit at a time. All bits of the slack are set, and none may be taken for a value.
template <typename T>
void expect_unpacked(unsigned width, int64_t groups, Random& random) {
  std::vector<T> values(groups * kPackedGroup);
  std::vector<std::byte> packed(groups * width);
  uint32_t highest = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = static_cast<T>(random.below(uint64_t{1} << width));
    highest = std::max<uint32_t>(highest, values[i]);
    for (size_t bit = 0, place = i * width; bit < width; ++bit, ++place)
      packed[place / 8] |= static_cast<std::byte>(((values[i] >> bit) & 1) << (place % 8));
  }
  packed.resize(packed.size() + kUnpackSlackBytes, std::byte{0xff});
  packed.shrink_to_fit();
  values.resize(values.size() + kPackedGroup, 0xaa);
  std::vector<T> unpacked(values.size(), 0xaa);
  ASSERT_EQ(unpack_groups(packed.data(), width, groups, unpacked.data()), highest) << width;
  ASSERT_EQ(unpacked, values) << width;
}

class BitUnpacking : public testing::TestWithParam<int64_t> {
 protected:
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }
};

TEST_P(BitUnpacking, GivesTheValuesOfEveryWidthAndTheirHighest) {
  Random random(1);
  for (unsigned width = 0; width <= kMaxBitWidth; ++width) {
    for (const int64_t groups : {0, 1, 1, 1, 2, 3, 9, 33}) {
      expect_unpacked<uint32_t>(width, groups, random);
      if (width <= 8) expect_unpacked<uint8_t>(width, groups, random);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(EveryTarget, BitUnpacking,
                         testing::ValuesIn(hwy::SupportedAndGeneratedTargets()));

}  // namespace

}  // namespace headrace::formats
