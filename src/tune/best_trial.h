#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "headrace/fit_options.h"
#include "headrace/trial.h"

namespace headrace::tune {

/// Returns the trial's score with the sign that makes lower better, or infinity if the trial has
/// failed or has no score.
inline double cost_of(const Trial& trial, Mode mode) {
  if (!trial.score || trial.state == Trial::State::kFailed) {
    return std::numeric_limits<double>::infinity();
  }
  return mode == Mode::kMin ? *trial.score : -*trial.score;
}

/// Returns the index of the trial with the lowest finite cost. The earlier trial wins a tie.
inline std::optional<int64_t> best_of(const std::vector<Trial>& trials, Mode mode) {
  const auto cost = [mode](const Trial& trial) { return cost_of(trial, mode); };
  const auto best = std::ranges::min_element(trials, {}, cost);
  if (best == trials.end() || cost(*best) == std::numeric_limits<double>::infinity()) return {};
  return best->index;
}

}  // namespace headrace::tune
