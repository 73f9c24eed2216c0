#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "headrace/job.h"
#include "train/ipc/messages.h"

namespace headrace::train {

/// Follows a run's throughput, and its workers' waits for data.
class ThroughputMeter {
 public:
  /// Adds what is new in a worker's account to `status`.
  void hear(int64_t worker, const message::TimingReport& account, int64_t world_size,
            JobStatus& status);
  void forget(int64_t worker) { accounts_.erase(worker); }

  /// A group starts from `status`, which may be behind the last sample.
  void restart(double now, const JobStatus& status);

  /// The facts of a journal's "pace" entry, if one is due. They come less often as the run ages.
  std::optional<Metrics> sample(double now, const JobStatus& status, bool last);

  [[nodiscard]] std::optional<double> done() const { return done_; }
  [[nodiscard]] std::optional<double> rows_per_second() const { return rows_per_second_; }

  /// Nothing until the share that is done has grown.
  [[nodiscard]] std::optional<double> seconds_left(double now) const;

 private:
  struct Mark {
    double seconds = 0;
    int64_t rows = 0;
    double wait = 0;
  };

  std::map<int64_t, TimeUse> accounts_;
  int64_t adviser_ = -1;
  std::optional<Mark> sampled_;
  std::optional<double> done_;
  std::optional<double> rows_per_second_;
  std::optional<std::pair<double, double>> first_done_;  ///< When, and how much.
};

/// Where the time has gone so far, and the advice, as a journal's facts.
Metrics time_facts(const JobStatus& status);

}  // namespace headrace::train
