#include "train/worker/restore.h"

#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "core/ipc/wire.h"
#include "headrace/fields.h"
#include "train/checkpoint/state_archive.h"
#include "train/worker/state_transfer.h"

namespace headrace::train {
namespace {

struct Announcement {
  std::optional<RunState> snapshot_state;
  std::optional<Checkpoint> user_checkpoint;
  std::optional<std::string> checkpoint;  ///< The checkpoint that rank 0 has loaded, if any.
};
HEADRACE_FIELDS(Announcement, snapshot_state, user_checkpoint, checkpoint)

/// Runs on rank 0, and loads the newest intact checkpoint if that is newer than the worker's
/// snapshot. Returns the checkpoint that it has loaded, or null.
const Checkpoint* choose(WorkerState& worker, const message::Enter& enter,
                         ResumePoint& resume_point) {
  std::optional<Snapshot>& last_snapshot = worker.last_snapshot;
  std::optional<std::string> damage;
  for (const Checkpoint& checkpoint : enter.checkpoints) {
    if (checkpoint.attached) worker.checkpointer.latest = checkpoint.state.version;
    if (last_snapshot && last_snapshot->state.version >= checkpoint.state.version) return nullptr;
    try {
      if (checkpoint.attached) {
        // The worker has no room for two states, and gives up its own only for an intact one.
        if (last_snapshot) worker.checkpointer.verify(checkpoint);
        last_snapshot.reset();
        last_snapshot = worker.checkpointer.read(checkpoint);
      } else {
        resume_point.user_folder = worker.checkpointer.fetch(checkpoint, /*checked=*/true);
      }
      return &checkpoint;
    } catch (const DataError& error) {
      worker.driver.send(message::Damaged{checkpoint.name, error.what()});
      worker.checkpointer.latest.reset();
      damage = error.what();
    }
  }
  if (damage && !last_snapshot) {
    fail<DataError>(
        "every checkpoint of the run is damaged (the oldest: {}). Remove its folder "
        "'checkpoints' to start afresh, or pass another storage",
        *damage);
  }
  return nullptr;
}

void share_snapshot(WorkerState& worker, Communicator& communicator, int64_t rank, RunState state) {
  if (rank == 0) return send_state(communicator, *worker.last_snapshot->attached);
  SharedState attached = receive_state(communicator, worker, /*replace=*/true);
  worker.last_snapshot = {std::move(state), std::move(attached)};
}

}  // namespace

ResumePoint restore_group_state(WorkerState& worker, Communicator& communicator,
                                const message::Enter& enter) {
  ResumePoint resume_point;
  Announcement announcement;
  std::optional<Snapshot>& last_snapshot = worker.last_snapshot;
  if (enter.rank == 0) {
    const Checkpoint* const loaded = choose(worker, enter, resume_point);
    if (resume_point.user_folder) announcement.user_checkpoint = *loaded;
    if (last_snapshot && !announcement.user_checkpoint)
      announcement.snapshot_state = last_snapshot->state;
    if (loaded != nullptr) announcement.checkpoint = loaded->name;
  }
  announcement = wire::decode<Announcement>(
      communicator.all_gather({CollectiveKind::kStart, wire::encode(announcement)})[0].body);
  if (announcement.user_checkpoint) {
    resume_point.state = announcement.user_checkpoint->state;
    if (enter.rank != 0)
      resume_point.user_folder = worker.checkpointer.fetch(*announcement.user_checkpoint, false);
  }
  if (announcement.snapshot_state) {
    resume_point.state = *announcement.snapshot_state;
    share_snapshot(worker, communicator, enter.rank, resume_point.state);
  }
  const RunState& start = resume_point.state;
  worker.driver.send(
      message::Resumed{start.version.steps, start.rows, start.reports, announcement.checkpoint});
  resume_point.attached = announcement.snapshot_state.has_value();
  resume_point.resumed = announcement.snapshot_state || announcement.user_checkpoint;
  return resume_point;
}

void prepare_to_load(WorkerState& worker, Communicator& communicator, int64_t rank,
                     Trainable& trainable, const std::optional<RunState>& first) {
  std::optional<Snapshot>& snapshot = worker.last_snapshot;
  if (first) {
    if (rank == 0) {
      trainable.snapshot();
      snapshot = {*first, worker.copy(trainable.save_state())};
    }
    return share_snapshot(worker, communicator, rank, *first);
  }
  if (trainable.names_buffers() && snapshot->attached->buffers[0].info.name.empty()) {
    // Splitting gives the file's memory away, so no checkpoint may be reading it.
    worker.checkpointer.wait();
    snapshot->attached = std::make_shared<const SavedState>(
        SavedState{split_archive(snapshot->attached->buffers[0])});
  }
  if (!snapshot->attached->lacks_frozen) return;
  if (rank == 0) {
    SavedState whole{snapshot->attached->buffers};
    const SharedState frozen =
        worker.copy_beside(trainable.rebuilt_buffers(whole.buffers), /*if_it_fits=*/false);
    std::ranges::copy(frozen->buffers, std::back_inserter(whole.buffers));
    snapshot->attached = std::make_shared<const SavedState>(std::move(whole));
  }
  share_snapshot(worker, communicator, rank, snapshot->state);
}

}  // namespace headrace::train
