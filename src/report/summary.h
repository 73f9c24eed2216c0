#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "headrace/job.h"
#include "headrace/trial.h"
#include "report/chart.h"
#include "train/checkpoint/checkpoint.h"
#include "train/run/config_log.h"
#include "train/run/run_folder.h"

/// What a folder's journals and manifests say, for the report and for `load`. Times are seconds
/// from the start, without the gaps between drivers.
namespace headrace::report {

/// The time during which one group of workers trained.
struct GroupInterval {
  double begin = 0;
  double end = 0;
  int64_t workers = 0;
};

struct Incident {
  enum class Kind : uint8_t { kFailure, kResize, kOther };
  double time = 0;
  Kind kind = Kind::kOther;
  std::string text;
};

struct RunSummary {
  /// Over all drivers. The state is "unfinished" unless the last driver has recorded an end.
  JobStatus status = {.state = "unfinished"};
  std::optional<std::string> metric;  ///< What the best checkpoint is chosen by.
  Mode mode = Mode::kMin;
  train::History history;
  train::ConfigLog configs;
  std::vector<Sample> rows_per_second;
  std::vector<Sample> wait_percent;
  std::vector<GroupInterval> intervals;
  std::vector<Incident> incidents;

  std::string path;
  std::map<std::string, train::Checkpoint> checkpoints;  ///< Those that are kept, by name.
  std::optional<std::string> latest_checkpoint;
  std::optional<std::string> best_checkpoint;

  /// The config of the last report or, without a report, the last one that was recorded.
  [[nodiscard]] train::ConfigLog::Config config() const {
    return history.empty() ? configs.latest() : configs.of_report(history.rbegin()->first);
  }
};

struct InheritanceSummary {
  int64_t reports = 0;  ///< As in `Inheritance`.
  int64_t donor = 0;
  Metrics config_before;
};

struct TrialSummary {
  int64_t index = 0;
  /// The latest values of what differs between trials: the space's settings, which
  /// population-based training may have changed, and what was changed when the search was resumed.
  Metrics settings;
  std::vector<InheritanceSummary> inheritances;
  Trial::State state = Trial::State::kWaiting;
  std::string error;
  double seconds = 0;
  std::optional<double> score;  ///< As in `Trial`.
  int64_t scores = 0;           ///< How many of its reports have the metric.
  RunSummary run;

  /// Returns the settings that made the metric's report of this number, which counts from 1.
  [[nodiscard]] const Metrics& settings_at(int64_t report) const {
    for (const InheritanceSummary& next : inheritances) {
      if (next.reports >= report) return next.config_before;
    }
    return settings;
  }

  /// An unfinished trial may have inherited `settings` that it has not reported with yet.
  [[nodiscard]] Metrics scored_settings() const {
    Metrics scored = state == Trial::State::kWaiting ? settings_at(scores) : settings;
    scored.insert(settings.begin(), settings.end());
    return scored;
  }
  [[nodiscard]] bool is_ranked() const { return score && state != Trial::State::kFailed; }
};

struct SearchSummary {
  std::string metric;
  Mode mode = Mode::kMin;
  std::set<std::string> space;        ///< The names of its settings.
  std::set<std::string> logarithmic;  ///< Those that are drawn by `loguniform`.
  std::vector<TrialSummary> trials;   ///< The best first.

  [[nodiscard]] const TrialSummary* best() const {
    return !trials.empty() && trials.front().is_ranked() ? trials.data() : nullptr;
  }
};

struct Summary {
  std::string path;
  double seconds = 0;
  std::vector<std::string> warnings;
  RunSummary run;  ///< Empty for a search.
  std::optional<SearchSummary> search;
};

/// Takes no lock, and writes nothing. Fields that are missing or of the wrong type are ignored.
Summary read_summary(const train::RunFolder& given, const StorageOptions& storage);

}  // namespace headrace::report
