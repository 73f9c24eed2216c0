#pragma once

#include <cstdint>

#include "headrace/search.h"

namespace headrace::tune {

/// Whether only `trials` or a time budget can say when the search is over, and `trials` is not set.
bool is_endless(const SearchOptions& options);

/// Divides this machine into slots that each hold one trial's workers. A trial takes a whole slot
/// or waits, so trials cannot deadlock over resources.
struct SearchPlan {
  /// Throws ArgumentError for options that are wrong, or a trial that can never fit.
  explicit SearchPlan(const SearchOptions& options);

  FitOptions fit;  ///< With its defaults filled in.
  int64_t trials = 0;
  bool until_time_is_up = false;  ///< If so, `trials` is only the limit of any search.
  int64_t slots = 0;
  int64_t slot_workers = 0;
};

}  // namespace headrace::tune
