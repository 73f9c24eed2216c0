#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "headrace/adapter/cluster.h"
#include "headrace/adapter/fork_server.h"
#include "headrace/error.h"
#include "headrace/fit_options.h"
#include "headrace/metrics.h"
#include "headrace/time_use.h"

namespace headrace {

class CallingThread;

/// A run has failed and will not be retried. The message holds the last cause, with its traceback.
class TrainingError : public Error {
 public:
  explicit TrainingError(const std::string& message, std::string exception = {})
      : Error(message), exception_(std::move(exception)) {}

  /// The worker's own exception, as its language serialises it. Empty if there was none.
  [[nodiscard]] const std::string& exception() const { return exception_; }

 private:
  std::string exception_;
};

/// Measures the time from a change of the group to the first step that the next group commits.
struct Recovery {
  bool planned = false;  ///< True for a resize, and false for a failure.
  double seconds = 0;
  int64_t world_size = 0;
};

struct JobStatus {
  /// "starting", "running", "recovering", "waiting" (for capacity), "stopping", and in the end
  /// "finished", "stopped" or "failed".
  std::string state = "starting";
  int64_t capacity = 0;
  std::vector<int64_t> pids;       ///< The process ids of the training workers, by rank.
  std::vector<std::string> nodes;  ///< On a cluster, the address of each rank's node.
  int64_t epoch = 0;
  int64_t steps = 0;  ///< The committed steps, as of the latest heartbeat.
  int64_t rows = 0;   ///< The rows in those steps, over all ranks.
  int64_t failures = 0;
  std::vector<Recovery> recoveries;
  Metrics metrics;  ///< The latest report.

  /// The time since this driver started. The loader threads' times are summed over the workers, and
  /// the training loop's times are averaged over them.
  TimeUse time;
  std::string advice;  ///< What to change, if data is the bottleneck.

  /// 32 hexadecimal digits that name the run through all its recoveries and resumptions.
  std::string run_id;
};

struct FitResult {
  std::optional<std::string> value;  ///< What rank 0 returned. Nothing if the run was stopped.
  std::vector<Metrics> history;      ///< Every report once, also those from before a resume.
  std::optional<std::string> checkpoint;
  std::optional<std::string> best_checkpoint;
  std::string storage;
  JobStatus status;

  /// The recorded config that made each report of `history`. It is null where none was recorded.
  std::vector<std::shared_ptr<const Metrics>> configs;
  /// The config of the last report or, without a report, the last one that was recorded.
  std::shared_ptr<const Metrics> config;
};

/// A line for the user: a worker's output with its rank, or a message about the run. With
/// `FitOptions::tell_reports` it can also be a new report, which has metrics and no text. With
/// `FitOptions::tell_start`, one that comes before all reports has the run's id as its text.
struct Notice {
  enum class Kind : uint8_t { kOutput, kErrorOutput, kWarning, kReport, kStart };
  Kind kind;
  std::string text;
  Metrics metrics;
  std::optional<int64_t> trial;  ///< In a search, the trial that has started or reported.
};

/// A training run, driven on a thread of its own. Any thread may call it. Destroying a job that is
/// still running kills its workers.
class Job {
 public:
  /// Starts the run, or resumes the one in `options.storage`. Each worker receives `program`
  /// unchanged. Throws ArgumentError for a request that can never fit, and StateError if another
  /// driver is using the run.
  Job(const ForkServer& server, std::string program, const FitOptions& options);

  /// Runs on a cluster, with the cluster's options. The job grows and shrinks with the resources
  /// that the cluster has reserved for it.
  Job(const Cluster& cluster, std::string program);

  /// Runs with `thread` as the only worker. No time limit applies, and the first failure ends the
  /// run.
  Job(CallingThread& thread, std::string program, const FitOptions& options);
  ~Job();
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  /// Grows or shrinks the job between two steps. Below `min_workers` it checkpoints and waits.
  void set_capacity(int64_t workers);

  /// Kills a worker as a crash would. Throws StateError if no worker has that rank.
  void kill_worker(int64_t rank);

  /// Checkpoints and ends the run. A second call ends it at once.
  void stop();

  [[nodiscard]] JobStatus status() const;

  /// Waits for notices, and returns an empty list only when the run has ended. Keep calling it:
  /// when the queue is full, workers that print are blocked.
  std::vector<Notice> take_notices();

  /// With `FitOptions::confirm_reports`, records that one more of the reports that were taken has
  /// been dealt with. Call it on the thread that takes the notices.
  void confirm_report();

  /// Waits for the result. Returns nothing if `seconds` pass first. Throws TrainingError.
  std::optional<FitResult> wait(std::optional<double> seconds = std::nullopt);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace headrace
