#pragma once

#include <cmath>
#include <optional>
#include <string>

#include "headrace/fit_options.h"
#include "headrace/metrics.h"

namespace headrace {

/// A metric such that lower is better. Nothing if it is missing, no number, NaN or infinite.
inline std::optional<double> cost_in(const Metrics& metrics, const std::string& name, Mode mode) {
  const auto found = metrics.find(name);
  if (found == metrics.end()) return std::nullopt;
  double value = NAN;
  if (const auto* whole = std::get_if<int64_t>(&found->second)) value = static_cast<double>(*whole);
  if (const auto* real = std::get_if<double>(&found->second)) value = *real;
  if (!std::isfinite(value)) return std::nullopt;
  return mode == Mode::kMin ? value : -value;
}

}  // namespace headrace
