#pragma once

#include <memory>
#include <string>
#include <vector>

#include "headrace/search.h"

/// Compares a resumed search with the calls that made its stored trials.
namespace headrace::tune {

/// Describes a search's data, sampler and scheduler, for its journal.
Metrics setup_of(const SearchOptions& options);

/// Returns the values of `recorded`, the config that the trial ran with, that the search no longer
/// has. The trial's own settings do not count. `recorded` may be null.
ConfigChanges earlier_config_of(const Trial& trial, const Metrics* recorded,
                                const FitOptions& options);

/// Says what has changed since which trials, or returns an empty text. `setups` has an entry for
/// each trial, which may be null.
std::string describe_changes(const std::vector<Trial>& trials,
                             const std::vector<std::shared_ptr<const Metrics>>& setups,
                             const SearchOptions& options);

}  // namespace headrace::tune
