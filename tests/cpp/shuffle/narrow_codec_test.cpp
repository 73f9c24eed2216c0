#include "shuffle/narrow_codec.h"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <algorithm>
#include <bit>
#include <vector>

#include "core/random.h"

namespace headrace {
namespace {

struct Sample {
  explicit Sample(Random& random) : widths(4 + random.below(20)) {
    for (uint8_t& width : widths) width = 1 + random.below(4);
    for (uint64_t rows = 1 + random.below(30); rows > 0; --rows) {
      for (const int width : widths) {
        const auto bits = static_cast<uint32_t>(random.bits() >> (64 - (8 * width)));
        values.push_back(width == 4 ? std::bit_cast<float>(bits) : static_cast<float>(bits));
        for (int byte = 0; byte < width; ++byte) bytes.push_back(bits >> (8 * byte));
      }
    }
  }

  std::vector<uint8_t> widths;
  std::vector<float> values;
  std::vector<uint8_t> bytes;
};

class NarrowCodecTest : public testing::TestWithParam<int64_t> {
 protected:
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }
};

TEST_P(NarrowCodecTest, KeepsEveryBitAndWritesNothingElse) {
  Random random(1);
  for (int trial = 0; trial < 500; ++trial) {
    Sample sample(random);
    const NarrowCodec codec(sample.widths);
    sample.bytes.resize(sample.bytes.size() + 32, 0xaa);
    std::vector<uint8_t> narrow(sample.bytes.size(), 0xaa);
    ASSERT_TRUE(codec.narrow(sample.values, narrow.data()));
    ASSERT_EQ(narrow, sample.bytes);
    std::vector<float> wide(sample.values.size());
    codec.widen(narrow.data(), wide);
    ASSERT_TRUE(std::ranges::equal(std::as_bytes(std::span(wide)),
                                   std::as_bytes(std::span(sample.values))));
  }
}

TEST_P(NarrowCodecTest, RefusesANumberThatDoesNotFit) {
  Random random(2);
  for (int trial = 0; trial < 500; ++trial) {
    Sample sample(random);
    const size_t index = random.below(sample.values.size());
    const int width = sample.widths[index % sample.widths.size()];
    if (width == 4) continue;
    for (const float misfit : {-1.F, static_cast<float>(1 << (8 * width)), 0x1p32F, -0x1p40F}) {
      sample.values[index] = misfit;
      ASSERT_FALSE(NarrowCodec(sample.widths).narrow(sample.values, sample.bytes.data()));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(EveryTarget, NarrowCodecTest,
                         testing::ValuesIn(hwy::SupportedAndGeneratedTargets()));

}  // namespace
}  // namespace headrace
