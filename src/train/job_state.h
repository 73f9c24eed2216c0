#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace headrace::train {

enum class JobState : uint8_t {
  kStarting,
  kRunning,
  kRecovering,
  kWaiting,  ///< The capacity is below the minimum number of workers.
  kStopping,
  kFinished,
  kStopped,
  kFailed,
};

/// Returns the name that `JobStatus::state` and the journal use.
constexpr std::string_view name_of(JobState state) {
  constexpr std::array<std::string_view, 8> kNames = {
      "starting", "running", "recovering", "waiting", "stopping", "finished", "stopped", "failed"};
  return kNames.at(static_cast<size_t>(state));
}

}  // namespace headrace::train
