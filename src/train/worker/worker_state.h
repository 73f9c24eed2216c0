#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>

#include "core/arithmetic.h"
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
        save_frozen(prepare.save_frozen),
        token(prepare.token),
        checkpointer(driver, prepare),
        file_records(worker_folder(prepare.records_storage, prepare)) {}

  /// Begins a state that shares its unchanged buffers with `last_snapshot`.
  [[nodiscard]] StateDraft draft_for(std::span<const BufferInfo> buffers) const;

  /// Whether so little of it is new that the worker may hold it as well as `last_snapshot`.
  [[nodiscard]] bool fits_beside(const StateDraft& draft) const;

  /// Allocates the draft. If it does not fit beside `last_snapshot`, it takes that one's memory,
  /// once no checkpoint is being written from it. The worker is then left without a snapshot.
  void make_room(StateDraft& draft);

  /// Copies a state that is to replace `last_snapshot`, as `make_room` allows.
  SharedState copy(std::span<const StateBuffer> buffers);

  /// Copies a state and keeps `last_snapshot`. With `if_it_fits`, it may return null instead.
  [[nodiscard]] SharedState copy_beside(std::span<const StateBuffer> buffers,
                                        bool if_it_fits) const;

  DriverClient& driver;
  Backend backend;
  std::optional<int64_t> gpu;
  bool waits_for_scheduler;
  bool save_frozen;
  std::string token;
  Checkpointer checkpointer;
  FileRecords file_records;

  /// The latest materialised snapshot. It is a full copy, so the user's code cannot change it.
  std::optional<Snapshot> last_snapshot;

  /// A second state may add this many bytes, or the share 1 / `kSpareShare` of its own size.
  int64_t spare_bytes = 16 * kMiB;
  static constexpr int64_t kSpareShare = 16;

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
