#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/metrics.h"
#include "headrace/space.h"
#include "headrace/time_use.h"

namespace headrace {

/// A trial has taken another's checkpoint, and a variation of its settings.
struct Inheritance {
  int64_t reports = 0;  ///< Of the metric, by then.
  int64_t donor = 0;
  Point before;  ///< The settings that it had until then.
};

struct Trial {
  enum class State : uint8_t {
    kWaiting,
    kRunning,
    kFinished,  ///< Its function has returned.
    kStopped,   ///< By the scheduler.
    kFailed,
  };

  int64_t index = 0;
  State state = State::kWaiting;
  Point point;
  Metrics config;
  std::vector<Inheritance> inheritances;

  std::vector<Metrics> history;
  std::optional<double> score;  ///< The metric as last reported, if that was a finite number.

  std::optional<std::string> value;  ///< Only if it has finished in this process.
  std::optional<std::string> checkpoint;
  std::optional<std::string> best_checkpoint;
  std::string error;
  double seconds = 0;
  TimeUse time;  ///< As in `JobStatus`, over its runs in this process.
  std::string advice;
};

/// "waiting", "running", "finished", "stopped" or "failed".
std::string_view name_of(Trial::State state);

}  // namespace headrace
