#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "headrace/search.h"
#include "train/driver/trial_options.h"

namespace headrace::tune {

/// Keeps the trials' curves, and asks the scheduler about each report. It is thread-safe.
class SchedulerRunner {
 public:
  SchedulerRunner(const SearchOptions& options, int64_t rounds);

  /// Whether the trial goes on after the last report in `history`.
  bool should_continue(int64_t trial, const train::History& history);

  void set_history(int64_t trial, std::span<const Metrics> history);

  /// Whether the scheduler has stopped the trial permanently.
  [[nodiscard]] bool has_stopped(int64_t trial) const;

  /// Whether the trial has reached the end of this round, and must wait for the others.
  [[nodiscard]] bool waits_for_round(int64_t trial) const;

  struct Round {
    int64_t number = 0;
    int64_t reports = 0;
    std::vector<Scheduler::Offspring> offspring;
  };

  /// Ends the round, among the trials that are waiting.
  Round end_round(const std::vector<Trial>& trials);

 private:
  Curve& curve_of(int64_t trial);
  void extend(Curve& curve, const Metrics& report) const;
  [[nodiscard]] bool at_end_of_round(int64_t trial) const;

  const SearchOptions& options_;
  mutable std::mutex mutex_;
  std::vector<Curve> curves_;
  std::set<int64_t> stopped_;
  int64_t rounds_;  ///< The number of rounds that have ended.
};

}  // namespace headrace::tune
