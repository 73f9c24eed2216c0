#pragma once

#include <cmath>
#include <optional>
#include <string>

#include "headrace/fit_options.h"
#include "headrace/metrics.h"

namespace headrace::train {

inline std::optional<double> number_of(const Metric& metric) {
  if (const auto* whole = std::get_if<int64_t>(&metric)) return static_cast<double>(*whole);
  if (const auto* real = std::get_if<double>(&metric)) return *real;
  return std::nullopt;
}

/// Returns a metric's value, or nothing if it is missing, not a number, NaN or infinite.
inline std::optional<double> finite_in(const Metrics& metrics, const std::string& name) {
  const auto found = metrics.find(name);
  const auto value = found == metrics.end() ? std::nullopt : number_of(found->second);
  return value && std::isfinite(*value) ? value : std::nullopt;
}

/// Returns `finite_in` for the last of `reports` that has the metric.
std::optional<double> final_score(const auto& reports, const std::string& name) {
  std::optional<double> score;
  for (const Metrics& report : reports) {
    if (report.contains(name)) score = finite_in(report, name);
  }
  return score;
}

/// A finite metric, with the sign that makes lower better.
inline std::optional<double> cost_in(const Metrics& metrics, const std::string& name, Mode mode) {
  const std::optional<double> value = finite_in(metrics, name);
  return value && mode == Mode::kMax ? -*value : value;
}

}  // namespace headrace::train
