#pragma once

#include <string>
#include <vector>

#include "report/run_journal.h"

namespace headrace::report {

/// Reads the search's own journal. The trials are by index, and each one's `run` is empty.
SearchSummary summarize_search(const Entries& entries, std::vector<std::string>& warnings);

/// Call this once each trial has its `run`. It completes the trials from those, and sorts them.
void rank_trials(SearchSummary& search);

}  // namespace headrace::report
