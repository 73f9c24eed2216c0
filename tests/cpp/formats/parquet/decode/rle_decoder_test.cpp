#include "formats/parquet/decode/rle_decoder.h"

#include <gtest/gtest.h>
#include <parquet/column_writer.h>

#include <algorithm>
#include <bit>
#include <vector>

#include "core/arithmetic.h"
#include "core/random.h"

namespace headrace::formats {
namespace {

// Arrow packs these from the lowest bit of a byte up. The format's text says from the highest down.
TEST(RleDecoder, ReadsBitPackedLevelsAsArrowWritesThem) {
  Random random(1);
  for (const uint16_t max_level : {1, 2, 3, 5, 12, 31, 40, 100, 128}) {
    for (const int count : {1, 7, 8, 61, 500}) {
      const unsigned width = std::bit_width(max_level);
      std::vector<int16_t> levels(count);
      for (int16_t& level : levels) level = static_cast<int16_t>(random.below(max_level + 1));
      std::vector<uint8_t> bytes(divide_up(int64_t{count} * width, 8));
      parquet::LevelEncoder encoder;
      encoder.Init(parquet::Encoding::BIT_PACKED, max_level, count, bytes.data(), bytes.size());
      ASSERT_EQ(encoder.Encode(count, levels.data()), count);

      auto decoder =
          RleDecoder::packed(std::as_bytes(std::span(bytes)), width, max_level + 1, count);
      std::vector<uint8_t> read(count);
      const size_t cut = random.below(count);
      ASSERT_TRUE(decoder.read(std::span(read).first(cut)));
      ASSERT_FALSE(decoder.skip_run_of(levels[cut], count));
      ASSERT_TRUE(decoder.read(std::span(read).subspan(cut)));
      ASSERT_TRUE(std::ranges::equal(read, levels)) << max_level << " " << count;
      ASSERT_FALSE(decoder.read(std::span(read).first(1))) << "the padding is no level";
    }
  }
}

TEST(RleDecoder, RefusesLevelsWhoseRunClaimsAGroupPastTheEnd) {
  // A packed run of three groups, of which the last is missing.
  const std::vector<uint8_t> cut = {(3 << 1) | 1, 0xff, 0x0f};
  const std::vector<uint8_t> whole = {(2 << 1) | 1, 0xff, 0x0f};
  std::vector<uint8_t> read(16);
  const auto bytes = [](const auto& all) { return std::as_bytes(std::span(all)); };
  EXPECT_FALSE(RleDecoder::levels(bytes(cut), 1, 2).read(std::span(read)));
  EXPECT_TRUE(RleDecoder(bytes(cut), 1, 2).read(std::span(read))) << "indices may be cut short";
  ASSERT_TRUE(RleDecoder::levels(bytes(whole), 1, 2).read(std::span(read)));
  EXPECT_EQ(std::ranges::count(read, 1), 12);
}

}  // namespace

}  // namespace headrace::formats
