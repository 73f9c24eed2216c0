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
  /// as the run gets older.
  std::optional<Metrics> sample(double now, const JobStatus& status, bool last);

  [[nodiscard]] std::optional<double> done() const { return done_; }
  [[nodiscard]] std::optional<double> rows_per_second() const { return rows_per_second_; }

  /// Estimates the time left. Returns nothing until the finished share of the run has grown.
  [[nodiscard]] std::optional<double> seconds_left(double now) const;

 private:
  struct Totals {
    double seconds = 0;
    int64_t rows = 0;
    double wait = 0;
  };

  std::map<int64_t, TimeUse> timings_;
  int64_t adviser_ = -1;
  std::optional<Totals> sampled_;
  std::optional<double> done_;
  std::optional<double> rows_per_second_;
  /// The time and value of the first `done_`.
  std::optional<std::pair<double, double>> first_done_;
};

/// Returns the times and the advice in `status` as fields of a journal entry.
Metrics time_fields(const JobStatus& status);

}  // namespace headrace::train
