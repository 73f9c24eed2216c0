#include "shuffle_bench/run.h"

#include <fmt/format.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "headrace/error.h"
#include "headrace/interrupt.h"
#include "shuffle_bench/clock.h"
#include "shuffle_bench/cluster_trial.h"
#include "shuffle_bench/stats_files.h"
#include "shuffle_bench/summary.h"
#include "shuffle_bench/table.h"
#include "shuffle_bench/trainer_options.h"
#include "shuffle_bench/trial.h"
#include "stop_signal.h"

namespace headrace::cli {
namespace {

void write_result(const ShuffleSettings& settings, const Summary& summary,
                  const std::optional<std::string>& error) {
  if (settings.output.empty()) return;
  std::ofstream file(settings.output);
  if (!file || !(file << summary.to_json(settings, error) << std::flush)) {
    throw IoError(
        fmt::format("cannot write the result to '{}': {}", settings.output, std::strerror(errno)));
  }
}

bool wants_trial(const ShuffleSettings& settings, int64_t trials, Clock::time_point start) {
  if (settings.trials_timeout)
    return trials == 0 || seconds_since(start) < *settings.trials_timeout;
  return trials < settings.num_trials.value_or(ShuffleSettings::kDefaultTrials);
}

void run_trials(const ShuffleSettings& settings, Summary& summary) {
  settings.check();
  StatsFiles files(settings);
  const DataFolder folder(settings);
  const Dataset table = prepare_table(folder.path(), settings);
  LoaderOptions options = trainer_options(table, settings);
  summary.num_rows = table.size();
  summary.num_reducers = *options.buckets;
  std::cout << fmt::format("Shuffling {} rows (reducers: {}, trainers: {}, epochs: {})\n",
                           table.size(), *options.buckets, settings.num_trainers,
                           settings.num_epochs)
            << std::flush;
  const KeyTally expected = tally_of_all_keys(table.size());
  std::optional<ClusterTrials> cluster;
  if (settings.cluster) cluster.emplace(settings, settings.storage.value_or(folder.path()));
  const Clock::time_point start = Clock::now();
  for (int64_t trial = 0; wants_trial(settings, trial, start); ++trial, ++options.seed) {
    const TrialFigures figures =
        cluster ? cluster->run(table, options, expected)
                : run_trial(table, options, expected, settings.sample_period_seconds);
    summary.add(figures, settings);
    files.append({trial, table.size(), *options.buckets}, figures);
    std::cout << fmt::format("Trial {}: {:.3f} s, {:.0f} rows/s\n", trial, figures.seconds,
                             figures.rows_per_second())
              << std::flush;
  }
  std::cout << '\n' << summary.to_text() << "Every epoch delivered every key once\n";
  if (!settings.no_stats) std::cout << "Statistics are in " << settings.stats_dir << '\n';
  std::cout << std::flush;
}

}  // namespace

void run_shuffle_bench(const ShuffleSettings& settings) {
  defer_stop_signals();
  const InterruptScope scope(check_stop_signal);
  Summary summary;
  // A run that is killed must not leave an earlier one's success. A pipe takes one result only.
  if (std::error_code ignored; !std::filesystem::is_other(settings.output, ignored)) {
    write_result(settings, summary, "the run has not finished");
  }
  try {
    run_trials(settings, summary);
  } catch (const std::exception& error) {
    write_result(settings, summary, error.what());
    throw;
  }
  write_result(settings, summary, std::nullopt);
}

}  // namespace headrace::cli
