#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "headrace/job.h"
#include "train/ipc/messages.h"

namespace headrace::train {

/// Measures a run's throughput, and how long its workers wait for data.
class ThroughputMeter {
 public:
  /// Adds to `status` the time that the worker has spent since its previous report.
  void handle(int64_t worker, const message::TimingReport& timing, int64_t world_size,
              JobStatus& status);
  void forget(int64_t worker) { timings_.erase(worker); }

  /// Call this when a group starts. After a rollback, `status` has fewer rows than the last sample.
  void restart(double now, const JobStatus& status);

  /// Returns the fields of a "pace" event for the journal, if one is due. They become less frequent
  /// as the run gets older. Call it after `handle`. A rate is measured from one step's end to
  /// another's, since a fixed interval would hold a varying number of slow steps.
  std::optional<Metrics> sample(double now, const message::TimingReport& timing,
                                const JobStatus& status);

  /// Call this at the end. It returns the one sample of a run that was too short for any other.
  std::optional<Metrics> sample_short_run(double now, const JobStatus& status);

  [[nodiscard]] std::optional<double> done() const { return done_; }

  /// The latest rate. It falls once the next step is overdue.
  [[nodiscard]] std::optional<double> rows_per_second(double now) const;

  /// Estimates the time left. Returns nothing until the finished share of the run has grown.
  [[nodiscard]] std::optional<double> seconds_left(double now) const;

 private:
  struct Totals {
    double seconds = 0;
    int64_t rows = 0;
    TimeUse time;
  };
  struct Interval {
    double seconds = 0;
    double rows = 0;
  };

  Metrics close_interval(int64_t steps, const Totals& totals, const JobStatus& status);

  std::map<int64_t, TimeUse> timings_;
  int64_t adviser_ = -1;
  std::optional<Totals> sampled_;
  std::optional<double> done_;
  int64_t rows_ = 0;                ///< The most that a worker has told of.
  std::optional<Interval> latest_;  ///< The last one in which a step has ended.
  /// The time and value of the first `done_`.
  std::optional<std::pair<double, double>> first_done_;
};

/// Returns the times and the advice in `status` as fields of a journal entry.
Metrics time_fields(const JobStatus& status);

}  // namespace headrace::train
