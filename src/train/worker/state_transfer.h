#pragma once

#include "train/checkpoint/saved_state.h"
#include "train/collective/communicator.h"
#include "train/worker/worker_state.h"

/// Gives rank 0's state to other ranks. A buffer travels only to the ranks whose last snapshot
/// lacks it. Every rank of the group makes one of these calls, right after an all-gather.
namespace headrace::train {

void send_state(Communicator& communicator, const SavedState& state);

/// With `replace`, a large state is received into the memory of the worker's last snapshot, which
/// is then gone.
SharedState receive_state(Communicator& communicator, WorkerState& worker, bool replace);

/// For a rank that needs none of it.
void skip_state(Communicator& communicator);

}  // namespace headrace::train
