#pragma once

#include <set>
#include <string>

#include "report/summary.h"

namespace headrace::report {

/// Lists the config as the run's folder has it, and so without secrets.
Html config_table(const RunSummary& run);

/// Plots the trials' scores against each of the `settings` in which they differ. Under
/// population-based training it shows the first round, as later scores owe much to other settings.
Html setting_charts(const SearchSummary& search, const std::set<std::string>& settings);

}  // namespace headrace::report
