#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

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
        shard_copies(prepare.shard_copies),
        token(prepare.token),
        run_id(prepare.run_id),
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

  /// These go through `last_snapshot` and `other_snapshots`.
  [[nodiscard]] std::vector<const Snapshot*> snapshots() const;
  [[nodiscard]] std::vector<Holding> holdings() const;
  [[nodiscard]] SavedState all_buffers() const;

  /// Keeps only the `other_snapshots` that are a part of `state`, or of that of `last_snapshot`.
  void keep_only(const std::optional<Holding>& state);
  void drop_older_snapshots();

  /// Makes `spare_buffers` the memory for the next copies, and touches it. That shows early whether
  /// there is enough, and a virtual machine has not yet given a lost worker's pages to its host.
  void reserve_spare_buffers();

  DriverClient& driver;
  Backend backend;
  std::optional<int64_t> gpu;
  bool waits_for_scheduler;
  bool save_frozen;
  int64_t shard_copies;
  std::string token;
  std::string run_id;
  Checkpointer checkpointer;
  FileRecords file_records;

  /// The latest materialised snapshot. It is a full copy, so the user's code cannot change it.
  std::optional<Snapshot> last_snapshot;

  /// For a sharded state: the copies of other ranks' shards, and any snapshot to which the group
  /// may have to go back, as another rank may lack the last one.
  std::vector<Snapshot> other_snapshots;

  /// The memory of those that were dropped last. The next copies take it, as fresh memory is slow.
  std::vector<SavedBuffer> spare_buffers;

  /// This rank's share of a sharded checkpoint, from when it is read until `attach`.
  std::vector<SavedBuffer> checkpoint_pieces;

  /// Whether the function changes sharded tensors between a commit and the snapshot after it.
  enum class Edits : uint8_t { kUnknown, kNone, kSeen };
  Edits edits_after_commit = Edits::kUnknown;

  bool wrote_shards = false;   ///< Whether `Checkpointer::latest` may be for one shard only.
  int64_t fewest_workers = 0;  ///< See `message::Idle`.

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
