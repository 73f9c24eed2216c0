#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "core/random.h"
#include "temporary_folder.h"
#include "toy_training.h"

namespace headrace::train::simulation {

/// One all-gather. Each rank sees it complete in its own time, or never.
struct Collective {
  std::vector<std::string> parts;
  int64_t arrivals = 0;
  uint64_t cut_off = 0;  ///< A bit for each rank that a dead rank's part did not reach.
};

struct Group {
  std::deque<Collective> headraces;
  std::deque<Collective> users;  ///< The function's own, which never pair with Headrace's.
  bool lost_peer = false;
  bool attached = false;  ///< Whether some rank has returned from `attach`.
  int64_t steps = 0;      ///< The most that any rank has returned from a commit with.
  /// A twin that gets the network's error, and not the driver's word, has a fault of its own.
  int64_t twins_that_raised = 0;
};

/// How often each case came up, by name.
using Tally = std::map<std::string, int64_t>;

/// What the workers of one schedule share.
struct World {
  Random random;
  Tally& tally;
  Shape shape;
  bool raises_on_lost_peer = false;  ///< Whether a collective may do so, as Gloo's do.
  bool interruptible = true;  ///< Whether an `Interrupt` ends a wait in the function's own code.
  bool renews_snapshots = false;  ///< Whether every full snapshot is at once too old.
  bool large_state = false;       ///< Whether a worker has room for only one full snapshot.
  TemporaryFolder folder;
  std::map<int64_t, Group> groups;  ///< By generation.
  int64_t exceptions = 0;

  int64_t draw(int64_t min, int64_t max) {
    return min + static_cast<int64_t>(random.below(max - min + 1));
  }
  bool chance(double probability) { return random.uniform() < probability; }
};

}  // namespace headrace::train::simulation
