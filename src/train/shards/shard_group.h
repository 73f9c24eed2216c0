#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "train/collective/communicator.h"
#include "train/worker/worker_state.h"

namespace headrace::train {

/// One rank's place among the shards of one attempt, and the collectives that keep their snapshots
/// consistent. Ranks that have the same shard are twins. If some rank has no twin, each sends a
/// copy of its shard to a neighbour.
class ShardGroup {
 public:
  /// `keys` has each rank's `Trainable::shard_key`.
  ShardGroup(WorkerState& worker, Communicator& communicator, const message::Enter& enter,
             std::span<const std::string> keys);

  [[nodiscard]] const ShardPlace& place() const { return place_; }
  [[nodiscard]] bool keeps_copies() const { return neighbour_.has_value(); }

  /// Makes it a sharded checkpoint. The first of the twins writes their shard.
  void assign_part(Checkpoint& checkpoint) const;

  /// The fewest workers whose memory would hold the state, which now has shards of these `buffers`.
  [[nodiscard]] int64_t fewest_workers(std::span<const SavedBuffer> buffers,
                                       double device_load) const;

  // The methods from here on are collectives.

  /// Whether all ranks pass the same bytes.
  bool same(const std::string& bytes);
  int64_t lowest(int64_t number);
  void barrier() { lowest(0); }

  /// A barrier that returns false if the group breaks. Put after another collective, it lets a rank
  /// go on alone only when all have got past that one, or the group is broken anyway.
  bool await_peers();

  /// Sends this rank's shard to its neighbour, and adds those that it receives to the worker's
  /// `other_snapshots`. Only buffers that the neighbour lacks are sent. Its arrival is certain only
  /// after a barrier. With `replace`, it overwrites copies that `last_snapshot` does not need.
  void send_copy(StateVersion version, std::span<const StateBuffer> buffers, bool replace);

 private:
  WorkerState& worker_;
  Communicator& communicator_;
  const message::Enter& enter_;
  ShardPlace place_;
  std::vector<int64_t> shards_;  ///< By rank.
  std::optional<int64_t> neighbour_;
};

}  // namespace headrace::train
