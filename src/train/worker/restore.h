#pragma once

#include <optional>
#include <string>

#include "headrace/trainable.h"
#include "train/collective/communicator.h"
#include "train/worker/worker_state.h"

namespace headrace::train {

/// Where a group starts from.
struct ResumePoint {
  RunState state;
  bool resumed = false;
  bool attached = false;  ///< Whether `WorkerState::last_snapshot` now holds the state to restore.
  std::optional<std::string> user_folder;  ///< A local copy of a checkpoint of the user's own.
};

/// Gives every rank the snapshot of rank 0, or the newest intact checkpoint if that is newer.
ResumePoint restore_group_state(WorkerState& worker, Communicator& communicator,
                                const message::Enter& enter);

/// Makes `WorkerState::last_snapshot` the state that `trainable` is to load, on all ranks. A new
/// run passes its `first` state, and starts from what rank 0 has built. Rank 0 also supplies the
/// frozen buffers that a checkpoint lacks.
void prepare_to_load(WorkerState& worker, Communicator& communicator, int64_t rank,
                     Trainable& trainable, const std::optional<RunState>& first);

}  // namespace headrace::train
