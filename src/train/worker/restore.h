#pragma once

#include <optional>
#include <string>

#include "headrace/trainable.h"
#include "train/collective/communicator.h"
#include "train/shards/shard_group.h"
#include "train/worker/worker_state.h"

namespace headrace::train {

/// Where a group starts from.
struct ResumePoint {
  RunState state;
  bool resumed = false;
  bool attached = false;  ///< Whether there is attached state to restore.
  /// If so, it is `WorkerState::last_snapshot`, unless it is in pieces among the ranks.
  bool in_pieces = false;
  std::optional<StateVersion> latest_checkpoint;  ///< As far as rank 0 knows.
  std::optional<std::string> user_folder;  ///< A local copy of a checkpoint of the user's own.
};

/// Gives every rank the snapshot of rank 0, or the newest intact checkpoint if that is newer. A
/// sharded state stays in pieces, until the ranks know which of them they need.
ResumePoint restore_group_state(WorkerState& worker, Communicator& communicator,
                                const message::Enter& enter);

/// Makes `WorkerState::last_snapshot` the state that `trainable` is to load, on all ranks. A new
/// run passes its `first` state, and starts from what rank 0 has built. Rank 0 also supplies the
/// frozen buffers that a checkpoint lacks.
void prepare_to_load(WorkerState& worker, Communicator& communicator, int64_t rank,
                     Trainable& trainable, const std::optional<RunState>& first);

/// Does the same for a state that is in pieces, or for the `first` state of a sharded trainable.
/// `shards` is null if the trainable is not sharded. The worker then drops all else that it holds.
void assemble_pieces(WorkerState& worker, Communicator& communicator, int64_t rank,
                     Trainable& trainable, ShardGroup* shards, const RunState& state, bool first);

}  // namespace headrace::train
