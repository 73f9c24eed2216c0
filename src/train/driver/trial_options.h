#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "train/metrics/history.h"

namespace headrace::train {

class IdleWorkerPool;
class MetricWatch;

/// Returns the path of a trial's folder within its search's folder.
inline std::string trial_folder(int64_t index) {
  return fmt::format("trials/{:06}", index);
}

/// The extra options of a run that is a trial of a search. A trial takes no lock, because the
/// search's lock covers its folder.
struct TrialOptions {
  int64_t index = 0;
  std::string search_folder;
  bool durable = true;      ///< Whether its folder should outlast a power cut.
  int64_t first_place = 0;  ///< The first of its workers' places (see `Launcher`).
  /// Set if workers are reused. The pool outlives the run.
  IdleWorkerPool* idle_workers = nullptr;
  std::shared_ptr<MetricWatch> metric_watch;  ///< All trials share it.

  /// Decides whether the run continues after its latest report. The workers wait for the answer.
  std::function<bool(const History&)> should_continue;
};

}  // namespace headrace::train
