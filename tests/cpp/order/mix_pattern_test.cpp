#include "order/mix_pattern.h"

#include <gtest/gtest.h>

#include <vector>

#include "core/random.h"
#include "order/mix_cursor.h"

namespace headrace::order {
namespace {

TEST(MixPattern, TurnsOneByOneAddUpToTheCountsAtAnyDistance) {
  Random random(3);
  for (int trial = 0; trial < 200; ++trial) {
    const auto first = static_cast<int64_t>(random.below(kMaxTurns) >> random.below(61));
    MixState mix{.stages = {0, first + 100}};
    for (uint64_t source = 0, sources = 1 + random.below(40); source < sources; ++source) {
      const auto weight = [&] {
        return static_cast<int64_t>(random.below(kMaxWeight) >> random.below(41));
      };
      mix.sources.push_back({.name = std::to_string(source), .weights = {weight(), weight()}});
    }
    mix.sources.front().weights = {1, 7};
    const MixPattern pattern(mix, trial);
    std::vector<int32_t> sources(300);
    std::vector<int64_t> counts(300);
    pattern.assign({first, first + 300}, sources, counts);
    std::vector<int64_t> running = pattern.counts(first);
    for (int64_t turn = 0; turn < 300; ++turn) {
      ASSERT_GT(mix.sources[sources[turn]].weights[turn < 100 ? 0 : 1], 0);
      ASSERT_EQ(counts[turn], running[sources[turn]]++);
    }
    ASSERT_EQ(running, pattern.counts(first + 300));
  }
}

}  // namespace
}  // namespace headrace::order
