#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/metrics.h"
#include "headrace/program_info.h"
#include "headrace/space.h"
#include "headrace/time_use.h"

namespace headrace {

/// Records that a trial continued from another trial's checkpoint, with a variation of that trial's
/// settings.
struct Inheritance {
  int64_t reports = 0;  ///< How many reports of the metric the trial had made by then.
  int64_t donor = 0;
  Point before;  ///< The settings that it had until then.
};

struct Trial {
  enum class State : uint8_t {
    kWaiting,
    kRunning,
    kFinished,  ///< Its function has returned.
    kStopped,   ///< The scheduler has ended it early.
    kFailed,
  };

  int64_t index = 0;
  State state = State::kWaiting;
  Point point;
  Metrics config;
  std::vector<Inheritance> inheritances;

  std::vector<Metrics> history;
  std::optional<double> score;  ///< The metric as last reported, if that was a finite number.

  /// What rank 0 returned, if the trial finished in this process.
  std::optional<std::string> value;
  std::optional<std::string> checkpoint;
  std::optional<std::string> best_checkpoint;
  std::string error;
  double seconds = 0;
  TimeUse time;  ///< As in `JobStatus`, summed over the trial's runs in this process.
  std::string advice;

  std::vector<std::shared_ptr<const Metrics>> configs;  ///< As in `FitResult`.
  /// If the search was resumed with another config, the values that this trial had instead.
  ConfigChanges earlier_config;

  std::shared_ptr<const Metrics> recorded_config;  ///< As `FitResult::config`.
  std::string run_id;  ///< As in `JobStatus`. It is empty if the trial has not started.
  std::vector<Metrics> configs_before;  ///< For each of `inheritances`, its `before` by name.
};

/// "waiting", "running", "finished", "stopped" or "failed".
constexpr std::string_view name_of(Trial::State state) {
  constexpr std::array<std::string_view, 5> kNames = {"waiting", "running", "finished", "stopped",
                                                      "failed"};
  return kNames.at(static_cast<size_t>(state));
}

/// Like `name_of`, for a result. A trial that a resumed search would go on with is "unfinished".
constexpr std::string_view outcome_of(Trial::State state) {
  return state == Trial::State::kWaiting ? "unfinished" : name_of(state);
}

}  // namespace headrace
