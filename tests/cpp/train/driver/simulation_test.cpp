#include "simulation.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <set>
#include <stdexcept>

namespace headrace::train {
namespace {

/// Each of the `cases` must come up. HEADRACE_SCHEDULES asks for a longer search, and
/// HEADRACE_FIRST_SCHEDULE skips seeds.
void run_schedules(uint64_t schedules, bool sharded, std::initializer_list<const char*> cases) {
  if (const char* const asked = std::getenv("HEADRACE_SCHEDULES")) schedules = std::stoull(asked);
  simulation::Tally tally;
  std::set<std::string> seen;
  const char* const first = std::getenv("HEADRACE_FIRST_SCHEDULE");
  const uint64_t skipped = first != nullptr ? std::stoull(first) : 0;
  for (uint64_t seed = skipped; seed < schedules; ++seed) {
    simulation::Simulation simulation(seed, tally);
    if (sharded) simulation.shard();
    try {
      simulation.run();
    } catch (const std::logic_error& broken) {
      if (seen.insert(broken.what()).second)
        ADD_FAILURE() << "seed " << seed << ": " << broken.what() << "\n" << simulation.describe();
    }
  }
  for (const char* name : cases) {
    testing::Test::RecordProperty(name, std::to_string(tally[name]));
    EXPECT_GE(tally[name], (schedules - skipped) / 100) << "too few schedules have " << name;
  }
}

TEST(Simulation, EveryScheduleOfFaultsEndsWithTheStateAndReportsOfAnUndisturbedRun) {
  run_schedules(1000, /*sharded=*/false,
                {"a batch with fewer rows than ranks",
                 "a checkpoint left half written",
                 "a draining node",
                 "a failed run",
                 "a hang",
                 "a hang in a save",
                 "a killed driver",
                 "a larger group",
                 "a pause by agreement",
                 "a replaced survivor",
                 "a save to end",
                 "a save to wait",
                 "a smaller group",
                 "a start from a checkpoint",
                 "a start from memory",
                 "a stopped run",
                 "a transfer cut short",
                 "an exception",
                 "an exception in an update",
                 "an exception caused by a peer's death",
                 "an interrupted function",
                 "heartbeat_timeout",
                 "progress_timeout",
                 "survivors that disagree"});
}

TEST(Simulation, AShardedModelEndsAlikeAndOneFaultCostsNoCommittedStep) {
  run_schedules(
      300, /*sharded=*/true,
      {"a batch with fewer rows than ranks", "a checkpoint left half written", "a draining node",
       "a larger group", "a lost shard", "a save to end", "a save to wait", "a smaller group",
       "a start from a checkpoint", "a start from memory", "an exception in an update",
       "shards that are all kept", "shards that are cut anew"});
}

TEST(Simulation, ASeedGivesTheSameScheduleEachTime) {
  simulation::Tally first;
  simulation::Tally second;
  for (uint64_t seed = 0; seed < 20; ++seed) {
    simulation::Simulation(seed, first).run();
    simulation::Simulation(seed, second).run();
  }
  EXPECT_EQ(first, second);
}

TEST(Simulation, AScheduleWith64WorkersEndsAsAnUndisturbedRunDoes) {
  simulation::Tally tally;
  for (uint64_t seed = 0; seed < 4; ++seed) {
    EXPECT_NO_THROW(simulation::Simulation(seed, tally, 64).run()) << "seed " << seed;
  }
  EXPECT_GT(tally["a start from memory"], 0);
  EXPECT_GT(tally["a smaller group"], 0);
}

}  // namespace
}  // namespace headrace::train
