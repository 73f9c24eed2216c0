#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "headrace/metrics.h"

namespace headrace::train {

class IdleWorkerPool;

/// A run's reports, by index.
using History = std::map<int64_t, Metrics>;

/// Within its search's folder.
inline std::string trial_folder(int64_t index) {
  return fmt::format("trials/{:06}", index);
}

/// What is different about a run that is a trial of a search. The search's lock covers its folder.
struct TrialOptions {
  int64_t index = 0;
  bool durable = true;      ///< Whether its folder should outlast a power cut.
  int64_t first_place = 0;  ///< Its workers' places on the machine, and so their GPUs, start here.
  IdleWorkerPool* spares = nullptr;  ///< If workers are reused. It outlives the run.

  /// Whether the run goes on after its latest report. The workers wait for the answer.
  std::function<bool(const History&)> judge;
};

}  // namespace headrace::train
