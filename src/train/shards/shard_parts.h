#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "train/checkpoint/checkpoint.h"
#include "train/shards/holding.h"

namespace headrace::train {

/// Collects the parts of sharded checkpoints in the driver, as the workers finish writing them.
class ShardParts {
 public:
  struct Whole {
    Checkpoint checkpoint;
    std::string metadata;  ///< The checkpoint lists `kMetadataFile`, which has yet to be written.
  };

  /// Notes that a group is formed, and the `state` that it has in memory.
  void note_group(int64_t generation, const std::optional<Holding>& state);

  /// Returns the checkpoint once it has all its shards, unless a later group has gone back behind
  /// it by then. That drops reports, which a run that resumed from the checkpoint would lack.
  std::optional<Whole> add(const Checkpoint& part);

 private:
  [[nodiscard]] bool undone(const Checkpoint& checkpoint) const;

  std::map<int64_t, StateVersion> starts_;  ///< By generation.

  /// By the checkpoint's name, and then by shard.
  std::map<std::string, std::map<int64_t, Checkpoint>> parts_;
};

}  // namespace headrace::train
