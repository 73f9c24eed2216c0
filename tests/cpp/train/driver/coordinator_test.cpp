#include "train/driver/coordinator.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>
#include <set>

namespace headrace::train {
namespace {

message::Idle idle_with(std::optional<StateVersion> snapshot) {
  if (!snapshot) return {};
  return {.holdings = {{.version = *snapshot, .copies = StateVersion{}}}};
}

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

using Ids = std::vector<WorkerId>;

/// A job whose workers do as the test says, and send heartbeats unless they are `silent`.
class CoordinatorTest : public testing::Test {
 protected:
  /// Brings workers 0 to `workers` - 1 into a first group, in that order.
  void start(int64_t workers, bool attach = true) {
    options.max_workers = std::max(options.max_workers, workers);
    job.emplace(options, workers, 1);
    pass(0);
    regroup();
    if (attach) job->attached(0);
  }

  /// Lets time pass. `commands` are then those of that time.
  void pass(double seconds) {
    commands.clear();
    for (const double end = now + seconds;; now = std::min(end, now + 1)) {
      for (const auto& [id, beat] : beats) {
        if (!silent.contains(id)) job->heartbeat(id, beat);
      }
      for (Command& command : job->decide(now)) {
        if (const auto* it = std::get_if<command::Launch>(&command)) beats[it->worker] = {};
        commands.push_back(std::move(command));
      }
      if (now == end) return;
    }
  }

  /// All workers say that they are idle.
  void regroup(std::optional<StateVersion> held = std::nullopt) {
    for (auto& [id, beat] : beats) {
      beat.waiting = false;
      job->idle(id, idle_with(held));
    }
    pass(0);
  }

  void raise(WorkerId worker, const message::Failed& failure) {
    job->heartbeat(worker, beats.at(worker));
    job->failed(worker, failure);
    pass(1);
  }

  /// The killed workers die, and new ones form a group.
  void restart() {
    for (const WorkerId worker : killed()) job->lost(worker, "was killed");
    pass(0);
    regroup();
  }

  template <typename Kind>
  [[nodiscard]] std::vector<Kind> given() const {
    std::vector<Kind> found;
    for (const Command& command : commands) {
      if (const auto* it = std::get_if<Kind>(&command)) found.push_back(*it);
    }
    return found;
  }

  template <typename ToWorker>
  [[nodiscard]] Ids told() const {
    Ids workers;
    for (const command::Send& send : given<command::Send>()) {
      if (std::holds_alternative<ToWorker>(send.message)) workers.push_back(send.worker);
    }
    return workers;
  }

  [[nodiscard]] Ids killed() const {
    Ids workers;
    for (const command::Kill& kill : given<command::Kill>()) workers.push_back(kill.worker);
    return workers;
  }

  FitOptions options;
  std::optional<Coordinator> job;
  double now = 0;
  std::map<WorkerId, message::Heartbeat> beats;
  std::set<WorkerId> silent;
  std::vector<Command> commands;
};

TEST_F(CoordinatorTest, AWorkerMayTakeAnyTimeToStartWhileItMakesProgress) {
  options.max_workers = 1;
  job.emplace(options, 1, 1);
  pass(0);
  for (int piece = 0; piece < 5; ++piece) {
    ++beats.at(0).activity;
    pass(1000);
    EXPECT_THAT(killed(), IsEmpty());
  }
  pass(1000);
  EXPECT_THAT(killed(), ElementsAre(0));
}

TEST_F(CoordinatorTest, SurvivorsGoOnAtOnceFromTheOneThatGotFurthest) {
  start(3);
  job->lost(0, "died");
  pass(0);
  EXPECT_THAT(told<message::Abort>(), ElementsAre(1, 2));
  EXPECT_EQ(given<command::Launch>().at(0).slot, 0);
  job->idle(1, idle_with(StateVersion{7}));
  job->idle(2, idle_with(StateVersion{8}));
  pass(0);
  EXPECT_THAT(job->group(), ElementsAre(2, 1));
}

TEST_F(CoordinatorTest, AThousandSurvivorsGoOnFromTheOneThatGotFurthest) {
  start(1024);
  job->lost(0, "died");
  pass(0);
  EXPECT_EQ(told<message::Abort>().size(), 1023);
  for (WorkerId worker = 1; worker < 1024; ++worker)
    job->idle(worker, idle_with(StateVersion{worker == 700 ? 8 : 7}));
  pass(0);
  ASSERT_EQ(job->group().size(), 1023);
  EXPECT_EQ(job->group().front(), 700);
}

TEST_F(CoordinatorTest, AFixedJobWaitsForTheReplacement) {
  options.min_workers = 2;
  start(2);
  job->lost(0, "died");
  job->idle(1, idle_with(StateVersion{7}));
  pass(60);
  EXPECT_EQ(job->state(), JobState::kRecovering);
  job->idle(2, idle_with(std::nullopt));
  pass(0);
  EXPECT_THAT(job->group(), ElementsAre(1, 2));
}

TEST_F(CoordinatorTest, AFailureBeyondTheBudgetSavesAndEndsTheRun) {
  options.max_failures = 1;
  start(2);
  job->lost(0, "died");
  pass(0);
  regroup(StateVersion{3});
  job->lost(2, "ran out of memory");
  job->idle(1, idle_with(StateVersion{5}));
  pass(1);
  EXPECT_THAT(told<message::Save>(), ElementsAre(1));
  EXPECT_EQ(job->state(), JobState::kStopping);
  regroup(StateVersion{5});
  EXPECT_EQ(job->state(), JobState::kFailed);
  EXPECT_THAT(given<command::Finish>().at(0).cause, HasSubstr("rank 1 of 2 ran out of memory"));
}

TEST_F(CoordinatorTest, WorkersThatFailTogetherCountOnce) {
  start(4);
  job->lost(0, "died");
  pass(1);
  job->lost(1, "died");
  raise(2, {"connection reset"});
  silent.insert(3);
  pass(20);
  EXPECT_EQ(job->failures(), 1);
}

TEST_F(CoordinatorTest, AnExceptionCausedByAPeersDeathIsBlamedOnTheDeath) {
  start(2);
  job->failed(0, {.traceback = "connection reset", .fatal = true});
  pass(0.1);
  job->lost(1, "died");
  pass(1);
  EXPECT_EQ(job->failures(), 1);
  EXPECT_EQ(given<command::Tolerate>().at(0).cause, "rank 1 of 2 died");
}

TEST_F(CoordinatorTest, AFatalExceptionEndsTheRunAndComesBack) {
  start(1);
  raise(0, {"no such column", "pickled", /*fatal=*/true});
  regroup();
  EXPECT_EQ(given<command::Finish>().at(0).exception, "pickled");
}

TEST_F(CoordinatorTest, TheSameExceptionWithoutAStepBetweenEndsTheRun) {
  start(1);
  for (const int64_t steps : {9, 4, 5, 5}) {
    ASSERT_EQ(job->state(), JobState::kRunning) << "before step " << steps;
    beats[0].steps = steps;
    raise(0, {"bug"});
    regroup();
  }
  EXPECT_EQ(job->state(), JobState::kFailed);
}

TEST_F(CoordinatorTest, AFunctionThatCommitsNoStepsMayRaiseAgainInALaterEpoch) {
  start(1, /*attach=*/false);
  for (const int64_t epoch : {1, 2, 2}) {
    const WorkerId worker = job->group().at(0);
    beats[worker].epoch = epoch;
    raise(worker, {"timed out"});
    restart();
  }
  EXPECT_EQ(job->failures(), 3);
  EXPECT_EQ(job->state(), JobState::kFailed);
}

TEST_F(CoordinatorTest, ASilentWorkerIsKilledAndItsMessagesAreIgnored) {
  start(2);
  silent.insert(1);
  pass(10);
  EXPECT_THAT(commands, IsEmpty());
  pass(1);
  EXPECT_THAT(killed(), ElementsAre(1));
  EXPECT_FALSE(job->accepts_messages_from(1));
}

TEST_F(CoordinatorTest, ByDefaultASlowStepIsEndedOnlyWhileSomeWorkerWaits) {
  start(3);
  pass(4000);
  beats[0].waiting = beats[2].waiting = true;
  pass(1790);
  EXPECT_EQ(job->state(), JobState::kRunning);
  pass(20);
  EXPECT_THAT(killed(), ElementsAre(1));
}

TEST_F(CoordinatorTest, WorkersThatAllWaitForEachOtherAreFreedAndNotKilled) {
  options.progress_timeout_seconds = 5;
  start(2);
  beats[0].waiting = beats[1].waiting = true;
  pass(6);
  EXPECT_THAT(told<message::Abort>(), ElementsAre(0, 1));
  EXPECT_THAT(killed(), IsEmpty());
  EXPECT_EQ(job->failures(), 1);
}

TEST_F(CoordinatorTest, ANewWorkerThatNeverGetsReadyIsKilledWhileTheGroupTrains) {
  options.max_workers = 2;
  start(1);
  job->set_capacity(2);
  pass(1790);
  EXPECT_THAT(killed(), IsEmpty());
  pass(20);
  EXPECT_THAT(killed(), ElementsAre(1));
  EXPECT_THAT(job->group(), ElementsAre(0));
}

TEST_F(CoordinatorTest, AStopAsksForAPauseThenAbortsThenKills) {
  start(2);
  job->stop();
  pass(10);
  EXPECT_THAT(told<message::Pause>(), ElementsAre(0, 1));
  EXPECT_THAT(told<message::Abort>(), IsEmpty());
  pass(1);
  EXPECT_THAT(told<message::Abort>(), ElementsAre(0, 1));
  job->idle(1, idle_with(StateVersion{4}));
  pass(10);
  EXPECT_THAT(killed(), ElementsAre(0));
  EXPECT_THAT(told<message::Save>(), ElementsAre(1));
  regroup(StateVersion{4});
  EXPECT_EQ(job->state(), JobState::kStopped);
  EXPECT_EQ(job->failures(), 0);
}

TEST_F(CoordinatorTest, AWorkerThatHangsAloneIsKilledOnceItIgnoresAnAbort) {
  start(1);
  job->set_capacity(0);
  pass(1820);
  EXPECT_THAT(killed(), ElementsAre(0));
}

TEST_F(CoordinatorTest, ABlockedSurvivorIsInterruptedAndThenReplacedAtNoCostToTheBudget) {
  start(2);
  beats[0].blocked = true;
  pass(60);
  EXPECT_THAT(commands, IsEmpty());
  job->lost(1, "died");
  pass(1);
  EXPECT_THAT(told<message::Interrupt>(), IsEmpty());
  pass(4);
  EXPECT_THAT(told<message::Interrupt>(), testing::Contains(0));
  EXPECT_THAT(killed(), IsEmpty());
  pass(1);
  EXPECT_THAT(killed(), ElementsAre(0));
  EXPECT_THAT(given<command::Kill>().at(0).notice, HasSubstr("rank 0 of 2 was blocked"));
  restart();
  EXPECT_EQ(job->state(), JobState::kRunning);
  EXPECT_EQ(job->failures(), 1);
}

TEST_F(CoordinatorTest, ASurvivorThatComputesNowAndThenIsInterruptedLateAndNotReplaced) {
  start(2);
  job->lost(1, "died");
  pass(9);
  EXPECT_THAT(told<message::Interrupt>(), IsEmpty());
  pass(1);
  EXPECT_THAT(told<message::Interrupt>(), ElementsAre(0));
  for (int turn = 0; turn < 20; ++turn) {
    beats[0].blocked = turn % 2 == 0;
    pass(5);
    EXPECT_THAT(killed(), IsEmpty());
  }
}

TEST_F(CoordinatorTest, OnlyASecondStopCutsASaveShort) {
  start(1);
  raise(0, {.fatal = true});
  regroup(StateVersion{4});
  job->stop();
  pass(1);
  EXPECT_EQ(job->state(), JobState::kStopping);
  job->stop();
  pass(0);
  EXPECT_EQ(job->state(), JobState::kFailed);
}

TEST_F(CoordinatorTest, AStopWhoseCheckpointCannotBeWrittenFails) {
  start(1);
  job->stop();
  pass(0);
  regroup(StateVersion{4});
  raise(0, {"the disk is full"});
  EXPECT_EQ(job->state(), JobState::kFailed);
  EXPECT_THAT(given<command::Finish>().at(0).cause, HasSubstr("the disk is full"));
}

TEST_F(CoordinatorTest, ASaveThatHangsGoesToTheNextWorker) {
  start(2);
  job->stop();
  pass(0);
  regroup(StateVersion{4});
  pass(1810);
  EXPECT_THAT(killed(), ElementsAre(0));
  EXPECT_THAT(told<message::Save>(), ElementsAre(1));
}

TEST_F(CoordinatorTest, WithoutCapacityItSavesAndWaitsAtNoCostToTheBudget) {
  start(2);
  job->set_capacity(0);
  pass(0);
  regroup(StateVersion{4});
  EXPECT_THAT(told<message::Save>(), ElementsAre(0));
  EXPECT_THAT(killed(), IsEmpty());
  regroup(StateVersion{4});
  EXPECT_THAT(killed(), testing::UnorderedElementsAre(0, 1));
  EXPECT_EQ(job->state(), JobState::kWaiting);
  job->set_capacity(1);
  restart();
  EXPECT_THAT(job->group(), ElementsAre(2));
  EXPECT_EQ(job->failures(), 0);
}

}  // namespace

}  // namespace headrace::train
