#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "train/checkpoint/checkpoint.h"

namespace headrace::train {

/// Collects the parts of sharded checkpoints in the driver, as the workers finish writing them.
class ShardParts {
 public:
  struct Whole {
    Checkpoint checkpoint;
    std::string metadata;  ///< The checkpoint lists `kMetadataFile`, which has yet to be written.
  };

  /// Returns the checkpoint once it has all its shards.
  std::optional<Whole> add(const Checkpoint& part);

 private:
  /// By the checkpoint's name, and then by shard.
  std::map<std::string, std::map<int64_t, Checkpoint>> parts_;
};

}  // namespace headrace::train
