#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "headrace/fields.h"
#include "train/run_state.h"

/// What the workers hold of a run's state, and from which state they can go on together.
namespace headrace::train {

/// Says which part of the state a worker has. A state that is not sharded has the default values.
struct ShardPlace {
  /// The generation that cut the state into these shards. Shards of two cuts are never mixed.
  int64_t cut = 0;
  int64_t shard = 0;
  int64_t shards = 1;

  [[nodiscard]] bool sharded() const { return cut != 0; }
  bool operator==(const ShardPlace&) const = default;
};
HEADRACE_FIELDS(ShardPlace, cut, shard, shards)

/// Describes a worker's snapshot, or its copy of another worker's shard. A copy has only the
/// sharded tensors, so it is of use only beside some worker's snapshot.
struct Holding {
  StateVersion version;
  ShardPlace place;
  /// For a snapshot, the version of the copies that belong to it. A copy has none.
  std::optional<StateVersion> copies;

  [[nodiscard]] bool is_copy() const { return !copies; }

  /// Whether it is a part of `state`, which `newest_whole` has returned.
  [[nodiscard]] bool serves(const Holding& state) const {
    return place.cut == state.place.cut && version == (is_copy() ? state.copies : state.version);
  }
};
HEADRACE_FIELDS(Holding, version, place, copies)

/// Whether `holdings` have a snapshot of `state`, and each of its shards.
bool make_whole(std::span<const Holding> holdings, const Holding& state);

/// Returns the newest state that `holdings` make whole.
std::optional<Holding> newest_whole(std::span<const Holding> holdings);

}  // namespace headrace::train
