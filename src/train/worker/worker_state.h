#pragma once

#include <functional>
#include <optional>
#include <string>

#include "train/checkpoint/checkpointer.h"
#include "train/run/file_records.h"
#include "train/worker/driver_client.h"

namespace headrace::train {

/// What a worker keeps from one attempt to the next.
struct WorkerState {
  WorkerState(DriverClient& driver, const message::Prepare& prepare)
      : driver(driver),
        backend(prepare.backend),
        gpu(prepare.gpu),
        waits_for_scheduler(prepare.waits_for_scheduler),
        token(prepare.token),
        checkpointer(driver, prepare),
        file_records(worker_folder(prepare.records_storage, prepare)) {}

  DriverClient& driver;
  Backend backend;
  std::optional<int64_t> gpu;
  bool waits_for_scheduler;
  std::string token;
  Checkpointer checkpointer;
  FileRecords file_records;

  /// The latest materialised snapshot. It is a full copy, so the user's code cannot change it.
  std::optional<Snapshot> last_snapshot;

  /// Set once the function has run a collective in the middle of an update, or keeps changing the
  /// weights before updates. A failure would then find no valid shallow snapshot, so every snapshot
  /// is materialised.
  bool materialize_every_step = false;

  /// A failure that finds no valid shallow snapshot goes back to `last_snapshot`. So that is
  /// renewed once its age is this many times what it took to make. Infinity turns the renewal off.
  double renewal_factor = 100;

  std::function<std::string()> program_key;  ///< See `WorkerProgram::key`.
  double loop_seconds = 0;  ///< The time in the function, from its first epoch or pass on.
};

}  // namespace headrace::train
