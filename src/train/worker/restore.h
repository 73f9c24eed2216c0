#pragma once

#include <optional>
#include <string>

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

/// Gives every rank the snapshot of rank 0, or the newest intact checkpoint if that is newer. A
/// rank's own snapshot is replaced only once all of the new one has arrived.
ResumePoint restore_group_state(WorkerState& worker, Communicator& communicator,
                                const message::Enter& enter);

}  // namespace headrace::train
