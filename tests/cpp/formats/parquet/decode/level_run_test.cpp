#include "formats/parquet/decode/level_run.h"

#include <gtest/gtest.h>

#include <array>
#include <vector>

#include "core/random.h"

namespace headrace::formats {
namespace {

template <typename T>
void expect_spread(const auto& draw) {
  constexpr uint8_t kValueLevel = 2;
  Random random(1);
  for (int trial = 0; trial < 300; ++trial) {
    const uint64_t null_quarters = random.below(5);
    const T filler = draw(random);
    std::vector<uint8_t> definitions(random.below(trial % 10 == 0 ? 700 : 40));
    std::vector<T> values;
    std::vector<T> expected;
    for (uint8_t& level : definitions) {
      level = random.below(4) < null_quarters ? random.below(kValueLevel) : kValueLevel;
      expected.push_back(level == kValueLevel ? values.emplace_back(draw(random)) : filler);
    }
    const LevelRun run{std::ssize(expected), std::ssize(values), definitions.data()};
    std::vector<T> rows(run.levels, draw(random));
    spread_values(run, kValueLevel, std::as_bytes(std::span(values)).data(), rows.data(), filler);
    ASSERT_EQ(rows, expected) << trial;
  }
}

TEST(SpreadValues, MovesEachValueToItsRowAndFillsTheNulls) {
  const auto number = [](Random& random) { return random.bits(); };
  expect_spread<uint8_t>(number);
  expect_spread<uint16_t>(number);
  expect_spread<uint32_t>(number);
  expect_spread<uint64_t>(number);
  expect_spread<std::array<uint64_t, 2>>(
      [](Random& random) { return std::array{random.bits(), random.bits()}; });
}

}  // namespace

}  // namespace headrace::formats
