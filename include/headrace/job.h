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

/// A run has failed for good. The message holds the last cause, with its traceback.
class TrainingError : public Error {
 public:
  explicit TrainingError(const std::string& message, std::string exception = {})
      : Error(message), exception_(std::move(exception)) {}

  /// The worker's own exception, as its language serialises it. Empty if there was none.
  [[nodiscard]] const std::string& exception() const { return exception_; }

 private:
  std::string exception_;
};

/// From a change of membership to the first step that the next group commits.
struct Recovery {
  bool planned = false;  ///< A resize, rather than a failure.
  double seconds = 0;
  int64_t world_size = 0;
};

struct JobStatus {
  /// "starting", "running", "recovering", "waiting" (for capacity), "stopping", and in the end
  /// "finished", "stopped" or "failed".
  std::string state = "starting";
  int64_t capacity = 0;
  std::vector<int64_t> pids;       ///< Of the workers that are training, by rank.
  std::vector<std::string> nodes;  ///< On a cluster, their nodes' addresses.
  int64_t epoch = 0;
  int64_t steps = 0;  ///< Committed, as last heard.
  int64_t rows = 0;   ///< In those steps.
  int64_t failures = 0;
  std::vector<Recovery> recoveries;
  Metrics metrics;  ///< The latest report.

  /// Under this driver. Threads' times are summed over workers, and the loop's are their mean.
  TimeUse time;
  std::string advice;  ///< What to change, if data is the bottleneck.
};

struct FitResult {
  std::optional<std::string> value;  ///< What rank 0 returned. Nothing if the run was stopped.
  std::vector<Metrics> history;      ///< Each report once, those before a resume too.
  std::optional<std::string> checkpoint;
  std::optional<std::string> best_checkpoint;
  std::string storage;
  JobStatus status;
};

/// A line for the user: a worker's output with its rank, or news of the run. Or, under
/// `FitOptions::tell_reports`, a new report, which has no text.
struct Notice {
  enum class Kind : uint8_t { kOutput, kErrorOutput, kWarning, kReport };
  Kind kind;
  std::string text;
  Metrics metrics;
  std::optional<int64_t> trial;  ///< Whose report it is, in a search.
};

/// A training run, driven on a thread of its own. Any thread may call it. Destroying a job that is
/// still running kills its workers.
class Job {
 public:
  /// Starts the run, or resumes the one in `options.storage`. Workers get `program` as it is.
  /// Throws ArgumentError for a request that can never fit, and StateError if the run is in use.
  Job(const ForkServer& server, std::string program, const FitOptions& options);

  /// With the cluster's options. It grows and shrinks with the seats that it has.
  Job(const Cluster& cluster, std::string program);
  ~Job();
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  /// Grows or shrinks the job at a step's edge. Below the minimum it checkpoints and waits.
  void set_capacity(int64_t workers);

  /// Kills it without warning, as a crash would. Throws StateError if no worker has that rank.
  void kill_worker(int64_t rank);

  /// Checkpoints and ends the run. A second call ends it at once.
  void stop();

  [[nodiscard]] JobStatus status() const;

  /// Waits for some notices, and gives none only after the last. They must be taken: with too many
  /// waiting, workers that print are held up.
  std::vector<Notice> take_notices();

  /// Nothing if the run goes on after `seconds`. Throws TrainingError.
  std::optional<FitResult> wait(std::optional<double> seconds = std::nullopt);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace headrace
