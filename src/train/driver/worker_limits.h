#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

#include "headrace/fit_options.h"

/// The limits on a worker's silence, progress and failures, and how they are told when one is
/// passed. A run and a prediction share them.
namespace headrace::train {

constexpr double kDefaultProgressSeconds = 1800;

/// A killed process that is stuck in the kernel is not waited for beyond this.
constexpr double kReapSeconds = 10;

inline double progress_seconds(const FitOptions& options) {
  return options.progress_timeout_seconds.value_or(kDefaultProgressSeconds);
}

/// Starting and saving get a longer limit, since they can take much longer than a step.
inline double busy_seconds(const FitOptions& options) {
  return std::max(progress_seconds(options), kDefaultProgressSeconds);
}

inline std::string was_silent(const FitOptions& options) {
  return fmt::format("was silent for {:g} s (heartbeat_timeout), and was killed",
                     options.heartbeat_timeout_seconds);
}

inline std::string made_no_progress(double seconds) {
  return fmt::format("made no progress for {:g} s (progress_timeout)", seconds);
}

inline std::string too_many_failures(const FitOptions& options, int64_t failures,
                                     std::string_view cause) {
  return fmt::format("failure {} is more than max_failures={}: {}", failures, options.max_failures,
                     cause);
}

}  // namespace headrace::train
