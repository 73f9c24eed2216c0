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
  bool attached = false;                  ///< Whether the workplace now holds a state to restore.
  std::optional<std::string> own_folder;  ///< A local copy of a checkpoint of the user's own.
};

/// Brings every rank to what rank 0 holds, or to the latest whole checkpoint if that is further.
/// A rank's own state is replaced only once all of the new one has arrived.
ResumePoint restore_group_state(WorkerState& workplace, Communicator& team,
                                const message::Enter& enter);

}  // namespace headrace::train
