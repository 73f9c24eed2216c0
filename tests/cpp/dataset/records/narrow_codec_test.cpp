#include "dataset/records/narrow_codec.h"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <algorithm>
#include <bit>
#include <vector>

#include "core/random.h"
#include "dataset/records/narrow_packer.h"

namespace headrace::dataset {
namespace {

struct Sample {
  explicit Sample(Random& random)
      : widths(4 + random.below(20)), rows(1 + random.below(600)), columns(widths.size()) {
    for (uint8_t& width : widths) width = 1 + random.below(4);
    for (int64_t row = 0; row < rows; ++row) {
      for (size_t i = 0; i < widths.size(); ++i) {
        const int width = widths[i];
        const auto bits = static_cast<uint32_t>(random.bits() >> (64 - (8 * width)));
        values.push_back(width == 4 ? std::bit_cast<float>(bits) : static_cast<float>(bits));
        for (int byte = 0; byte < width; ++byte) bytes.push_back(bits >> (8 * byte));
        columns[i].push_back(bits);
        if (width < 4) columns[i].push_back(0);
      }
    }
  }

  std::optional<int64_t> pack(std::vector<uint8_t>& out) const {
    std::vector<NarrowPacker::Input> inputs;
    std::vector<const std::byte*> data;
    for (size_t i = 0; i < widths.size(); ++i) {
      inputs.push_back({widths[i]});
      data.push_back(reinterpret_cast<const std::byte*>(columns[i].data()));
    }
    return NarrowPacker(inputs).pack(data, rows, reinterpret_cast<std::byte*>(out.data()));
  }

  std::vector<uint8_t> widths;
  int64_t rows;
  std::vector<std::vector<uint32_t>> columns;  ///< Two for each int64.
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
    ASSERT_EQ(sample.pack(narrow), std::nullopt);
    ASSERT_EQ(narrow, sample.bytes);
    std::vector<float> wide(sample.values.size());
    std::vector<const std::byte*> records(sample.rows);
    for (int64_t row = 0; row < sample.rows; ++row) {
      records[row] = reinterpret_cast<const std::byte*>(&narrow[row * codec.row_bytes()]);
    }
    codec.widen({records}, wide.data());
    ASSERT_TRUE(std::ranges::equal(std::as_bytes(std::span(wide)),
                                   std::as_bytes(std::span(sample.values))));
  }
}

TEST(NarrowPacker, NamesTheRowOfANumberThatDoesNotFit) {
  Random random(2);
  for (int trial = 0; trial < 500; ++trial) {
    Sample sample(random);
    const size_t column = random.below(sample.widths.size());
    const int width = sample.widths[column];
    if (width == 4) continue;
    const int64_t row = random.below(sample.rows);
    const uint64_t bit = (8 * width) + random.below(64 - (8 * width));
    sample.columns[column][(2 * row) + (bit / 32)] |= 1U << (bit % 32);
    ASSERT_EQ(sample.pack(sample.bytes), row);
  }
}

INSTANTIATE_TEST_SUITE_P(EveryTarget, NarrowCodecTest,
                         testing::ValuesIn(hwy::SupportedAndGeneratedTargets()));

}  // namespace

}  // namespace headrace::dataset
