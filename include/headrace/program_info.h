#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "headrace/fields.h"
#include "headrace/metrics.h"

namespace headrace {

/// What the caller knows about the program that it gives to the workers. The driver cannot look
/// into the program itself.
struct ProgramInfo {
  /// The config's values by path, as "optimizer/lr". The run's folder records them, and a resumed
  /// run warns of those that have changed.
  std::optional<Metrics> config;

  /// The names of all metrics that the function can report, if its code proves that.
  std::optional<std::vector<std::string>> metric_names;

  /// False if the function's code does not spell the name in `FitOptions::metric` anywhere.
  bool spells_metric = true;
};
HEADRACE_FIELDS(ProgramInfo, config, metric_names, spells_metric)

/// The earlier value of each key that differs between two configs. A key that is new has none.
using ConfigChanges = std::map<std::string, std::optional<Metric>>;

/// Returns the config as it is recorded. A value that may be a secret, by its key or by its form,
/// becomes a digest that is long enough to notice a change and too short to identify the value.
Metrics without_secrets(const Metrics& config);

}  // namespace headrace
