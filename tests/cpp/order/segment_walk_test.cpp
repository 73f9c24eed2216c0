#include "order/segment_walk.h"

#include <gtest/gtest.h>

#include <map>
#include <tuple>
#include <vector>

#include "core/random.h"

namespace headrace::order {
namespace {

using Key = std::tuple<int64_t, int64_t, int64_t>;

/// Finds the first and last global step that touch each segment, by looking at every row of every
/// step.
std::map<Key, Range> needs_of(const StepSequence& sequence, int64_t segment_rows) {
  std::map<Key, Range> needs;
  for (int64_t global_step = sequence.start().step; sequence.has(global_step); ++global_step) {
    for (const LaneRun& run : sequence.schedule().slice(sequence.step_of(global_step))) {
      for (int64_t item = run.items.begin; item < run.items.end; ++item) {
        const Key key{sequence.epoch_of(global_step), run.lane, item / segment_rows * segment_rows};
        needs.try_emplace(key, Range{global_step, global_step}).first->second.end = global_step;
      }
    }
  }
  return needs;
}

TEST(SegmentWalk, ListsJustTheSegmentsThatStepsTouchInTheOrderOfNeed) {
  Random random(9);
  const auto below = [&](int64_t bound) { return static_cast<int64_t>(random.below(bound)); };
  for (int trial = 0; trial < 4000; ++trial) {
    Schedule schedule{.rows = 1 + below(600),
                      .global_batch_size = 1 + below(1 + below(30)),
                      .lanes = 1 + below(6),
                      .drop_last = below(2) == 0,
                      .world_size = 1 + below(7)};
    schedule.rank = below(schedule.world_size);
    if (schedule.steps() == 0) continue;
    const std::vector<int64_t> blocks = {0, schedule.rows};
    const StepSequence sequence(schedule, {}, blocks, {3, below(schedule.steps()), 6});
    const int64_t segment_rows = 1 + below(120);
    std::map<Key, Range> needs = needs_of(sequence, segment_rows);
    SegmentWalk walk(sequence, segment_rows);
    int64_t latest_global_step = 0;
    while (const auto segment = walk.next()) {
      const auto need =
          needs.extract({segment->epoch, segment->run.lane, segment->run.items.begin});
      ASSERT_FALSE(need.empty()) << trial;
      ASSERT_EQ(segment->first_global_step, need.mapped().begin) << trial;
      ASSERT_GE(segment->last_global_step, need.mapped().end) << trial;
      ASSERT_GE(segment->first_global_step, latest_global_step) << trial;
      latest_global_step = segment->first_global_step;
    }
    ASSERT_TRUE(needs.empty()) << trial;
  }
}

}  // namespace

}  // namespace headrace::order
