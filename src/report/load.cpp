#include "headrace/load.h"

#include "headrace/warning.h"
#include "report/summary.h"
#include "train/checkpoint/checkpoint_files.h"

namespace headrace {
namespace {

FitResult result_of(const report::RunSummary& run) {
  const auto path_of = [&](const std::optional<std::string>& name) {
    return name ? std::optional(run.path + '/' + train::checkpoint_path(*name)) : std::nullopt;
  };
  FitResult result{.checkpoint = path_of(run.latest_checkpoint),
                   .best_checkpoint = path_of(run.best_checkpoint),
                   .storage = run.path,
                   .status = run.status,
                   .config = run.config()};
  for (const auto& [index, metrics] : run.history) {
    result.history.push_back(metrics);
    result.configs.push_back(run.configs.of_report(index));
  }
  return result;
}

Trial trial_of(const report::TrialSummary& trial) {
  FitResult result = result_of(trial.run);
  std::vector<Inheritance> inheritances;
  std::vector<Metrics> configs_before;
  for (const auto& [reports, donor, config_before] : trial.inheritances) {
    inheritances.push_back({.reports = reports, .donor = donor});
    configs_before.push_back(config_before);
  }
  return {.index = trial.index,
          .state = trial.state,
          .config = trial.scored_settings(),
          .inheritances = std::move(inheritances),
          .history = std::move(result.history),
          .score = trial.score,
          .checkpoint = result.checkpoint,
          .best_checkpoint = result.best_checkpoint,
          .error = trial.error,
          .seconds = trial.seconds,
          .time = result.status.time,
          .advice = result.status.advice,
          .configs = std::move(result.configs),
          .recorded_config = result.config,
          .run_id = result.status.run_id,
          .configs_before = std::move(configs_before)};
}

}  // namespace

std::variant<FitResult, SearchResult> load(const std::string& folder,
                                           const StorageOptions& storage) {
  const report::Summary summary = report::read_summary(train::RunFolder(folder, storage), storage);
  for (const std::string& warning : summary.warnings) warn(warning);
  if (!summary.search) return result_of(summary.run);
  SearchResult result{.storage = summary.path, .metric = summary.search->metric};
  result.trials.resize(summary.search->trials.size());
  for (const report::TrialSummary& trial : summary.search->trials)
    result.trials[trial.index] = trial_of(trial);
  if (const report::TrialSummary* const best = summary.search->best()) result.best = best->index;
  return result;
}

}  // namespace headrace
