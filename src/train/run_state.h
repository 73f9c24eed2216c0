#pragma once

#include <compare>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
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
  /// The steps at which the function left loops early that it did not enter again, by their limits.
  std::map<int64_t, int64_t> left_early;

  bool operator==(const TrainedPasses&) const = default;
};
HEADRACE_FIELDS(TrainedPasses, first, end, open, left_early)

struct LoaderProgress {
  Cursor cursor;
  std::map<int64_t, TrainedPasses> trained;  ///< By scope.
  bool continuous = false;  ///< Whether `Context::begin_batches` has moved the cursor last.
  bool by_hand = false;     ///< Whether the function trains on it by calls of `next`.

  bool operator==(const LoaderProgress&) const = default;
};
HEADRACE_FIELDS(LoaderProgress, cursor, trained, continuous, by_hand)

struct EpochLoop {
  int64_t done = 0;
  bool left = false;  ///< Whether the function broke out of the loop.

  bool operator==(const EpochLoop&) const = default;
};
HEADRACE_FIELDS(EpochLoop, done, left)

/// Where the loops stood at the last step of a function that then left them and returned, as at a
/// step limit. The run goes on from here once it is given another program.
struct Continuation {
  int64_t scope = 0;
  std::vector<EpochLoop> loops;
  std::map<std::string, LoaderProgress> loaders;
  bool reported = false;  ///< Whether the function made a report between that step and its return.
  std::string program;    ///< See `WorkerProgram::key`.

  bool operator==(const Continuation&) const = default;
};
HEADRACE_FIELDS(Continuation, scope, loops, loaders, reported, program)

/// What one of `Trainable::generator_states` is reseeded from.
struct GeneratorSeed {
  uint64_t seed = 0;
  /// Whether all ranks get the same draws. It is unknown until a group has several ranks.
  std::optional<bool> shared;

  bool operator==(const GeneratorSeed&) const = default;
};
HEADRACE_FIELDS(GeneratorSeed, seed, shared)

/// How the function comes back to the place of a snapshot.
struct Arrival {
  bool at_sync = false;  ///< It is in `sync_gradients`, as no managed loader drives the step.
  bool logged = false;   ///< What that step had logged by then is in the snapshot.
  /// The code that leads to the batch is part of its step, as in `while ...: batch = next(it)`.
  bool by_hand = false;

  // Manifests leave these two out, since the next driver may be given another limit.
  bool same_driver = false;
  std::optional<int64_t> step_limit;  ///< That of the `begin_batches` loop that is under way.

  bool operator==(const Arrival&) const = default;
};
HEADRACE_FIELDS(Arrival, at_sync, logged, by_hand, same_driver, step_limit)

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

  int64_t batches = 0;  ///< The steps of a function that does not attach: its training batches.
  std::vector<GeneratorSeed> generators;
  /// Whether the function logs or changes buffers between a step and the next snapshot. The ranks
  /// then share those before each snapshot, since a lost rank would take its own with it.
  bool shares_between_steps = false;
  Arrival arrival;
  std::optional<Continuation> continuation;

  bool operator==(const RunState&) const = default;
};
HEADRACE_FIELDS(RunState, version, rows, reports, seed, logged, scope, early_reports, loops,
                loaders, batches, generators, shares_between_steps, arrival, continuation)

}  // namespace headrace::train
