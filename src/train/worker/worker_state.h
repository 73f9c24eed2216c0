#pragma once

#include <optional>

#include "train/checkpoint/checkpointer.h"
#include "train/worker/driver_client.h"

namespace headrace::train {

/// What a worker keeps from one entry into the function to the next.
struct WorkerState {
  WorkerState(DriverClient& link, const message::Prepare& prepare)
      : link(link),
        backend(prepare.backend),
        gpu(prepare.gpu),
        judged(prepare.judged),
        token(prepare.token),
        checkpointer(link, prepare) {}

  DriverClient& link;
  Backend backend;
  std::optional<int64_t> gpu;
  bool judged;
  std::string token;
  Checkpointer checkpointer;

  /// The latest safe point that is wholly copied, and so beyond the reach of the user's code.
  std::optional<Snapshot> held;

  /// Set once the function has waited for other ranks in the middle of an update, or keeps changing
  /// weights before it. A failure then finds none that are whole, so every safe point is copied.
  bool copy_every_step = false;
  bool warned_of_shares = false;
  double loop_seconds = 0;  ///< In the function, from its first epoch or pass on.
};

}  // namespace headrace::train
