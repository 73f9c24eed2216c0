#include "train/driver/throughput_meter.h"

#include <gmock/gmock.h>

#include <vector>

#include "train/driver/notice_queue.h"
#include "train/metrics/score.h"

namespace headrace::train {
namespace {

/// One worker that waits for a tenth of each step, and tells of each batch and of each commit.
struct SteadyRun {
  SteadyRun(double step_seconds, int64_t step_rows, int64_t steps) {
    meter.restart(now, status);
    message::TimingReport timing;
    const auto tell = [&] {
      now = timing.time.wait + timing.time.trainer;
      meter.handle(0, timing, 1, status);
      const std::optional<Metrics> pace = meter.sample(now, timing, status);
      if (!pace || !pace->contains("rows_per_second")) return;
      rates.push_back(*finite_in(*pace, "rows_per_second"));
      wait_shares.push_back(*finite_in(*pace, "wait_share"));
    };
    while (timing.steps < steps) {
      timing.time.wait += 0.1 * step_seconds;
      tell();
      timing.time.trainer += 0.9 * step_seconds;
      status.steps = ++timing.steps;
      status.rows = timing.rows += step_rows;
      tell();
    }
  }

  ThroughputMeter meter;
  JobStatus status;
  double now = 0;
  std::vector<double> rates;
  std::vector<double> wait_shares;
};

TEST(ThroughputMeter, GivesASteadyRunOneRateHoweverSlowItsStepsAre) {
  for (const double seconds : {0.11, 0.3, 0.49, 1.2, 45.0}) {
    const SteadyRun run(seconds, 12, 200);
    ASSERT_GT(run.rates.size(), 30) << seconds;
    // The first may leave out the wait for the first batch.
    EXPECT_THAT(std::span(run.rates).subspan(1),
                testing::Each(testing::DoubleNear(12 / seconds, 1e-6)));
    EXPECT_THAT(std::span(run.wait_shares).subspan(1),
                testing::Each(testing::DoubleNear(0.1, 1e-6)));
  }
}

TEST(ThroughputMeter, KeepsItsRateBetweenStepsAndLowersItOnceOneIsOverdue) {
  const SteadyRun run(4, 40, 5);
  EXPECT_NEAR(*run.meter.rows_per_second(run.now + 3.9), 10, 1e-9);
  EXPECT_NEAR(*run.meter.rows_per_second(run.now + 400), 0.1, 1e-9);
}

TEST(ThroughputMeter, RecordsTimesButNoRateForAFunctionWithoutSteps) {
  ThroughputMeter meter;
  meter.restart(0, {});
  EXPECT_FALSE(meter.sample(1, {}, {}).value().contains("rows_per_second"));
  EXPECT_EQ(meter.rows_per_second(1), std::nullopt);
}

TEST(ThroughputMeter, CountsStepsThatAreRunAgainAfterARollback) {
  SteadyRun run(1, 10, 50);
  run.meter.restart(100, {.rows = 200});
  const Metrics pace = run.meter.sample(102, {.steps = 21, .rows = 210}, run.status).value();
  EXPECT_EQ(finite_in(pace, "rows_per_second"), 5);
}

TEST(ProgressLine, ShowsARateBelowOneRowASecond) {
  const SteadyRun run(40, 2, 3);
  NoticeQueue notices({.terminal = false}, std::nullopt);
  notices.show_progress(run.now + 20, JobState::kRunning, run.status, run.meter);
  EXPECT_THAT(notices.take().at(0).text, testing::HasSubstr(", 0.05 rows/s"));
}

}  // namespace
}  // namespace headrace::train
