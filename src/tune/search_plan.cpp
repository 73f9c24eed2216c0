#include "tune/search_plan.h"

#include <algorithm>
#include <cmath>

#include "core/arithmetic.h"
#include "core/host.h"
#include "core/require.h"
#include "train/fit_options.h"
#include "tune/search_store.h"
#include "tune/space.h"

namespace headrace::tune {
namespace {

int64_t count_trials(const SearchOptions& options) {
  if (is_endless(options)) {
    // A round ends only once the whole population has been drawn.
    const bool has_rounds = options.scheduler && options.scheduler->round_reports();
    if (options.time_budget_seconds && !has_rounds) return kMaxTrials;
    if (const int64_t drawn = has_rounds ? 0 : trials_of_endless_search(options.fit)) return drawn;
    fail<ArgumentError>("say how many trials to draw from the space, such as trials=8");
  }
  const int64_t trials = options.trials.value_or(1);
  require_at_least("trials", trials, 1);
  if (trials > kMaxTrials) fail<ArgumentError>("trials must be at most {}", kMaxTrials);
  return round_up(trials, grid_size(options.space));
}

}  // namespace

bool is_endless(const SearchOptions& options) {
  const bool drawn = std::ranges::any_of(
      options.space, [](const Dimension& it) { return it.domain.kind != Domain::Kind::kGrid; });
  return !options.trials && drawn && grid_size(options.space) == 1;
}

SearchPlan::SearchPlan(const SearchOptions& options) : fit(options.fit) {
  train::check_options(fit);
  check_space(options.space);
  if (options.scheduler) options.scheduler->check(options.space);
  if (!fit.metric) fail<ArgumentError>("a search needs the name of a reported metric");
  if (fit.capacity)
    fail<ArgumentError>("a search takes no capacity; use workers or max_concurrent");
  require_at_least("max_concurrent", options.max_concurrent.value_or(1), 1);
  if (const double seconds = options.time_budget_seconds.value_or(1);
      std::isnan(seconds) || seconds <= 0)
    fail<ArgumentError>("time_budget must be above 0 seconds, not {}", seconds);
  trials = count_trials(options);
  until_time_is_up = is_endless(options) && options.time_budget_seconds;

  const double cpus = usable_cpus();
  if (!fit.cpus_per_worker) {
    fit.cpus_per_worker = fit.use_gpu
                              ? cpus / static_cast<double>(fit.gpus * train::workers_per_gpu(fit))
                              : std::min(1.0, cpus / static_cast<double>(fit.max_workers));
  }
  slot_workers = train::max_workers_of(fit);
  slots = std::min({options.max_concurrent.value_or(trials), trials,
                    train::workers_that_fit(fit) / slot_workers});
}

}  // namespace headrace::tune
