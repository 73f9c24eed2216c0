#pragma once

#include <compare>
#include <cstdint>
#include <limits>
#include <map>
#include <string>
#include <vector>

#include "headrace/cursor.h"
#include "headrace/fields.h"

namespace headrace::train {

/// Orders a run's snapshots: a later snapshot has a greater version.
struct StateVersion {
  int64_t steps = 0;      ///< The number of committed steps.
  int64_t snapshots = 0;  ///< The number of snapshots since the last commit.

  auto operator<=>(const StateVersion&) const = default;
};
HEADRACE_FIELDS(StateVersion, steps, snapshots)

struct WeightedSum {
  double sum = 0;
  double weight = 0;

  bool operator==(const WeightedSum&) const = default;
};
HEADRACE_FIELDS(WeightedSum, sum, weight)
using Logged = std::map<std::string, WeightedSum>;

inline void merge(Logged& into, const Logged& from, double factor = 1) {
  for (const auto& [name, part] : from) {
    if (part.weight * factor == 0) continue;  // The mean of no rows is NaN.
    into[name].sum += part.sum * factor;
    into[name].weight += part.weight * factor;
  }
}

/// Records which passes over a loader were trained on. Passes are numbered in the order in which
/// they began within one scope (see `RunState::scope`).
struct TrainedPasses {
  int64_t first = 0;
  int64_t end = 0;    ///< The passes from `first` up to, but without, `end` are finished.
  bool open = false;  ///< Whether pass `end` is under way.

  bool operator==(const TrainedPasses&) const = default;
};
HEADRACE_FIELDS(TrainedPasses, first, end, open)

struct LoaderProgress {
  Cursor cursor;
  std::map<int64_t, TrainedPasses> trained;  ///< By scope.

  bool operator==(const LoaderProgress&) const = default;
};
HEADRACE_FIELDS(LoaderProgress, cursor, trained)

struct EpochLoop {
  int64_t done = 0;
  bool left = false;  ///< Whether the function broke out of the loop.

  bool operator==(const EpochLoop&) const = default;
};
HEADRACE_FIELDS(EpochLoop, done, left)

/// All of a run's state except the objects that the user attached. It is the same on every rank.
struct RunState {
  static constexpr int64_t kReturned = std::numeric_limits<int32_t>::max();

  StateVersion version;
  int64_t rows = 0;
  int64_t reports = 0;
  uint64_t seed = 0;
  Logged logged;  ///< What has been logged since the last report.

  /// The part of the training function that is running: 2k before its loop number k over epochs, 2k
  /// + 1 within that loop, or `kReturned`.
  int64_t scope = 0;
  int64_t early_reports = 0;  ///< The reports made in that scope before any training in it.
  std::vector<EpochLoop> loops;
  std::map<std::string, LoaderProgress> loaders;

  bool operator==(const RunState&) const = default;
};
HEADRACE_FIELDS(RunState, version, rows, reports, seed, logged, scope, early_reports, loops,
                loaders)

}  // namespace headrace::train
