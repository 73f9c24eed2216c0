#pragma once

#include <cstdint>
#include <functional>
#include <map>

#include "headrace/metrics.h"

namespace headrace {

/// A run's reports, by index.
using History = std::map<int64_t, Metrics>;

/// What is different about a run that is a trial of a search. The search's lock covers its folder.
struct TrialTerms {
  int64_t index = 0;
  bool durable = true;  ///< Whether its folder should outlast a power cut.
  int64_t first_gpu = 0;

  /// Whether the run goes on after its latest report. The workers wait for the answer.
  std::function<bool(const History&)> judge;
};

}  // namespace headrace
