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

  /// Rounded up, so that each point of a grid is tried as often. By default each once.
  std::optional<int64_t> trials;
  uint64_t seed = 0;
  std::shared_ptr<Sampler> sampler;            ///< By default random.
  std::shared_ptr<const Scheduler> scheduler;  ///< By default every trial runs to its end, in turn.
  std::optional<int64_t> max_concurrent;       ///< By default as many as fit.
  bool reuse_workers = false;  ///< Those of a trial without failures then serve the next.
  bool retry_failed = false;   ///< When the search is resumed.

  /// For every trial; `metric` is needed. `storage` is the search's own folder, and
  /// `cpus_per_worker` is by default one, or a GPU's share.
  FitOptions fit;

  /// The width of the terminal that shows error output, if one does: it gets a live table.
  std::optional<int64_t> terminal_columns;
};

struct SearchResult {
  std::vector<Trial> trials;
  std::optional<int64_t> best;  ///< By score, of those that have not failed.
  std::string storage;
};

/// Runs a search to its end, or resumes the one in `options.fit.storage`. Each trial is a job whose
/// workers get `program_for` it. Both callbacks run on this thread. If they or an `InterruptScope`
/// throw, the running trials are checkpointed and stopped first; a second interrupt skips that.
SearchResult run_search(const ForkServer& server,
                        const std::function<std::string(const Trial&)>& program_for,
                        const SearchOptions& options,
                        const std::function<void(const Notice&)>& show);

/// With the cluster's options in place of `options.fit`.
SearchResult run_search(const Cluster& cluster,
                        const std::function<std::string(const Trial&)>& program_for,
                        const SearchOptions& options,
                        const std::function<void(const Notice&)>& show);

}  // namespace headrace
