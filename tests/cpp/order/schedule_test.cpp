#include "order/schedule.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <vector>

#include "core/random.h"

namespace headrace::order {
namespace {

std::vector<int64_t> positions_of(const Schedule& schedule, int64_t step) {
  std::vector<int64_t> positions;
  for (const LaneRun& run : schedule.slice(step)) {
    for (int64_t item = run.items.begin; item < run.items.end; ++item) {
      positions.push_back((item * schedule.lanes) + run.lane);
    }
  }
  return positions;
}

TEST(Schedule, SlicesAreTheStepGroupedByLaneAndCutEvenly) {
  Random random(5);
  const auto draw = [&](uint64_t max) { return 1 + static_cast<int64_t>(random.below(max)); };
  for (int trial = 0; trial < 2000; ++trial) {
    Schedule schedule{
        .rows = draw(200), .global_batch_size = draw(40), .lanes = draw(9), .world_size = draw(7)};
    for (int64_t step = 0; step < schedule.steps(); ++step) {
      const int64_t first = step * schedule.global_batch_size;
      std::vector<int64_t> expected(std::min(schedule.global_batch_size, schedule.rows - first));
      std::iota(expected.begin(), expected.end(), first);
      std::ranges::stable_sort(expected, {}, [&](int64_t p) { return p % schedule.lanes; });
      std::vector<int64_t> joined;
      for (schedule.rank = 0; schedule.rank < schedule.world_size; ++schedule.rank) {
        const std::vector<int64_t> slice = positions_of(schedule, step);
        const int64_t extra = std::ssize(slice) - (std::ssize(expected) / schedule.world_size);
        ASSERT_TRUE(extra == 0 || extra == 1);
        joined.insert(joined.end(), slice.begin(), slice.end());
      }
      ASSERT_EQ(joined, expected);
    }
  }
}

TEST(Schedule, DropLastLeavesOutOnlyAShortStep) {
  EXPECT_EQ((Schedule{.rows = 10, .global_batch_size = 4}.steps()), 3);
  EXPECT_EQ((Schedule{.rows = 10, .global_batch_size = 4, .drop_last = true}.steps()), 2);
  EXPECT_EQ((Schedule{.rows = 12, .global_batch_size = 4, .drop_last = true}.steps()), 3);
}

TEST(Schedule, CountsPastThirtyTwoBits) {
  const Schedule schedule{.rows = 400'000'000'001, .global_batch_size = 50, .world_size = 2};
  EXPECT_EQ(schedule.steps(), 8'000'000'001);
  EXPECT_EQ(positions_of(schedule, 8'000'000'000), std::vector<int64_t>{400'000'000'000});
}

TEST(Schedule, ReadsAreAmplifiedWhenRanksShareLanes) {
  const auto amplification = [](int64_t lanes, int64_t world_size) {
    return Schedule{
        .rows = 1 << 20, .global_batch_size = 256, .lanes = lanes, .world_size = world_size}
        .read_amplification();
  };
  EXPECT_DOUBLE_EQ(amplification(16, 1), 1);
  EXPECT_DOUBLE_EQ(amplification(16, 8), 1);
  EXPECT_DOUBLE_EQ(amplification(16, 3), 18.0 / 16);
  EXPECT_DOUBLE_EQ(amplification(16, 64), 4);
}

}  // namespace

}  // namespace headrace::order
