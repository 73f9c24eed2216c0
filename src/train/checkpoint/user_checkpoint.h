#pragma once

#include <optional>
#include <string>
#include <vector>

#include "train/collective/communicator.h"
#include "train/worker/worker_state.h"

namespace headrace::train {

/// Merges the folders that ranks have reported into one checkpoint. All ranks call it. Where
/// several have a file of the same name, the lowest rank's is kept.
void store_user_checkpoint(WorkerState& worker, Communicator& communicator, int64_t rank,
                           Checkpoint checkpoint, const std::optional<std::string>& folder);

}  // namespace headrace::train
