#pragma once

#include <optional>
#include <span>
#include <string>

#include "report/summary.h"

namespace headrace::report {

/// A run that is drawn as one line in each chart.
struct Drawn {
  std::string name;
  std::string colour;
  const RunSummary* run;
};

/// Returns the lowest or highest finite value that any report has.
std::optional<double> best_of_any_report(const RunSummary& run, const std::string& metric,
                                         Mode mode);

/// Lists each metric's last, lowest and highest value, with `first` before the others.
Html metric_table(const RunSummary& run, const std::string& first);

/// Draws a chart for each metric that has more than one value, with `first` before the others.
Html metric_charts(std::span<const Drawn> runs, const std::string& first);

}  // namespace headrace::report
