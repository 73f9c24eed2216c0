#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "headrace/job.h"
#include "headrace/sampler.h"
#include "headrace/scheduler.h"

namespace headrace {

struct SearchOptions {
  Space space;

  /// The number of trials. It is rounded up so that each point of a grid is tried equally often. By
  /// default each point is tried once.
  std::optional<int64_t> trials;
  uint64_t seed = 0;
  std::shared_ptr<Sampler> sampler;            ///< By default random.
  std::shared_ptr<const Scheduler> scheduler;  ///< By default every trial runs to its end.
  std::optional<int64_t> max_concurrent;       ///< By default as many as fit.
  /// Whether a trial without failures passes its worker processes on to the next trial.
  bool reuse_workers = false;
  bool retry_failed = false;  ///< Whether a resumed search runs its failed trials again.

  /// The options of every trial. `metric` is required, and `storage` is the search's own folder. By
  /// default `cpus_per_worker` is one or, with `use_gpu`, the CPUs divided among the workers that
  /// the GPUs hold.
  FitOptions fit;

  /// Describes the trials' data, as `ProgramInfo::config` does their config.
  Metrics data;

  /// The width of the terminal, if standard error is one. A terminal gets a live table.
  std::optional<int64_t> terminal_columns;

  /// After so many seconds of this call no trial starts, and those that run are checkpointed and
  /// stopped. They stay `kWaiting`, and go on when the search is resumed. With a budget, a space
  /// that needs `trials` may be given none: trials are then drawn until the time is up.
  std::optional<double> time_budget_seconds;
};

struct SearchResult {
  std::vector<Trial> trials;
  std::optional<int64_t>
      best;  ///< The trial with the best last report, among those that did not fail.
  std::string storage;
  std::string metric;
};

/// Runs a search to its end, or resumes the one in `options.fit.storage`. Each trial is a job whose
/// workers receive `program_for(trial)`. Both callbacks run on this thread. If they or an
/// `InterruptScope` throw, the running trials are checkpointed and stopped first; a second
/// interrupt skips that.
SearchResult run_search(const ForkServer& server,
                        const std::function<std::string(const Trial&)>& program_for,
                        const SearchOptions& options,
                        const std::function<void(const Notice&)>& show);

/// Runs the search on a cluster, whose options replace `options.fit`.
SearchResult run_search(const Cluster& cluster,
                        const std::function<std::string(const Trial&)>& program_for,
                        const SearchOptions& options,
                        const std::function<void(const Notice&)>& show);

}  // namespace headrace
