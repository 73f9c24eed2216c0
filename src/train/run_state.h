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

/// Orders the points from which a run can go on.
struct StateVersion {
  int64_t steps = 0;  ///< Committed.
  int64_t stage = 0;  ///< Safe points since the last of those.

  auto operator<=>(const StateVersion&) const = default;
};
HEADRACE_FIELDS(StateVersion, steps, stage)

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

/// A loader's passes that were trained on, numbered in the order in which one scope began them.
struct TrainedPasses {
  int64_t first = 0;
  int64_t end = 0;    ///< Those from `first` up to this one are finished.
  bool open = false;  ///< Whether pass `end` is under way.

  bool operator==(const TrainedPasses&) const = default;
};
HEADRACE_FIELDS(TrainedPasses, first, end, open)

struct LoaderPlace {
  Cursor cursor;
  std::map<int64_t, TrainedPasses> trained;  ///< By scope.

  bool operator==(const LoaderPlace&) const = default;
};
HEADRACE_FIELDS(LoaderPlace, cursor, trained)

struct EpochLoop {
  int64_t done = 0;
  bool left = false;  ///< By a break.

  bool operator==(const EpochLoop&) const = default;
};
HEADRACE_FIELDS(EpochLoop, done, left)

/// All of a run's state but what the user attached. It is the same on every rank.
struct RunState {
  static constexpr int64_t kReturned = std::numeric_limits<int32_t>::max();

  StateVersion position;
  int64_t rows = 0;
  int64_t reports = 0;
  uint64_t seed = 0;
  Logged logged;  ///< Since the last report.

  /// Where the function is: 2k + 1 within its loop k over epochs, 2k before it, or `kReturned`.
  int64_t scope = 0;
  int64_t early_reports = 0;  ///< Made in that scope before any training in it.
  std::vector<EpochLoop> loops;
  std::map<std::string, LoaderPlace> loaders;

  bool operator==(const RunState&) const = default;
};
HEADRACE_FIELDS(RunState, position, rows, reports, seed, logged, scope, early_reports, loops,
                loaders)

}  // namespace headrace::train
