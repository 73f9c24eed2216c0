#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "headrace/fit_options.h"
#include "headrace/metrics.h"

namespace headrace::train {

/// Notices that `FitOptions::metric` is never reported. A run has one, and a search has one for all
/// its trials. It is thread-safe.
///
/// Any later report may still hold the metric, so before a run's end only the function's code can
/// show that none will.
class MetricWatch {
 public:
  /// The metric counts as missing once `runs` runs have finished without it.
  explicit MetricWatch(const FitOptions& options, int64_t runs = 1);

  void add(const Metrics& report);
  void note_finished_run();

  /// Returns the warning once it is due, and only once.
  std::optional<std::string> take_warning();

 private:
  std::mutex mutex_;
  std::optional<std::string> metric_;  ///< It is reset once it was reported or warned of.
  bool spelled_;
  bool patient_;
  bool impossible_ = false;
  int64_t runs_left_;
  int64_t reports_ = 0;
  std::set<double> epochs_;
  std::set<std::string> names_;
};

}  // namespace headrace::train
