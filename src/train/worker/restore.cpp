#include "train/worker/restore.h"

#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "core/ipc/wire.h"
#include "headrace/fields.h"
#include "train/checkpoint/state_archive.h"
#include "train/shards/piece_pool.h"
#include "train/worker/state_transfer.h"

namespace headrace::train {
namespace {

struct Announcement {
  std::optional<RunState> snapshot_state;
  /// A checkpoint that every rank reads for itself: one of the user's own files, or a sharded one.
  std::optional<Checkpoint> for_all;
  std::optional<std::string> checkpoint;  ///< The checkpoint that rank 0 has chosen, if any.
  std::optional<StateVersion> latest;     ///< See `Checkpointer::latest`.

  // All ranks fill in these.
  std::optional<RunState> shard_state;
  WorkerState::Edits edits = WorkerState::Edits::kUnknown;
};
HEADRACE_FIELDS(Announcement, snapshot_state, for_all, checkpoint, latest, shard_state, edits)

/// Rank 0's way through the checkpoints, from the newest.
struct CheckpointSearch {
  std::span<const Checkpoint> left;
  std::optional<std::string> damage;

  void pass_over(WorkerState& worker, const std::string& reason) {
    worker.driver.send(message::Damaged{left.front().name, reason});
    worker.checkpointer.latest.reset();
    damage = reason;
    left = left.subspan(1);
  }
};

/// Where shards are involved, a worker keeps only its part of the `state` that the group goes on
/// from. Shards stay in `other_snapshots`.
void sort_out(WorkerState& worker, const std::optional<Holding>& state) {
  worker.checkpoint_pieces.clear();
  const auto is_sharded = [](const Holding& it) { return it.place.sharded(); };
  const bool to_shards = state && is_sharded(*state);
  if (!to_shards && std::ranges::none_of(worker.holdings(), is_sharded)) return;
  if (auto last = std::exchange(worker.last_snapshot, std::nullopt)) {
    worker.other_snapshots.push_back(std::move(*last));
  }
  worker.keep_only(state);
  if (to_shards || worker.other_snapshots.empty()) return;
  worker.last_snapshot = std::move(std::exchange(worker.other_snapshots, {}).front());
}

/// Runs on rank 0, and loads the newest intact checkpoint if that is newer than the state in
/// memory. Returns that checkpoint, or null. It leaves a sharded one for all ranks to read.
const Checkpoint* choose(WorkerState& worker, const message::Enter& enter, CheckpointSearch& search,
                         ResumePoint& resume_point) {
  std::optional<Snapshot>& last_snapshot = worker.last_snapshot;
  const auto in_memory = [&]() -> std::optional<StateVersion> {
    if (last_snapshot) return last_snapshot->state.version;
    if (enter.state && enter.state->place.sharded()) return enter.state->version;
    return std::nullopt;
  };
  while (!search.left.empty()) {
    const Checkpoint& checkpoint = search.left.front();
    if (checkpoint.attached) worker.checkpointer.latest = checkpoint.state.version;
    if (in_memory() >= checkpoint.state.version) return nullptr;
    if (checkpoint.shards > 0) return &checkpoint;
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
      search.pass_over(worker, error.what());
    }
  }
  if (search.damage && !in_memory()) {
    fail<DataError>(
        "every checkpoint of the run is damaged (the oldest: {}). Remove its folder "
        "'checkpoints' to start afresh, or pass another storage",
        *search.damage);
  }
  return nullptr;
}

/// Returns rank 0's choice, with the state of the shards in memory if it has made none.
Announcement announce(WorkerState& worker, Communicator& communicator, const message::Enter& enter,
                      CheckpointSearch& search, ResumePoint& resume_point) {
  Announcement own{.edits = worker.edits_after_commit};
  for (const Snapshot& snapshot : worker.other_snapshots) {
    if (snapshot.copies) own.shard_state = snapshot.state;
  }
  if (enter.rank == 0) {
    // What this worker has written of a sharded checkpoint says nothing about the other parts.
    if (std::exchange(worker.wrote_shards, false)) worker.checkpointer.latest.reset();
    const Checkpoint* const chosen = choose(worker, enter, search, resume_point);
    if (chosen != nullptr) own.checkpoint = chosen->name;
    if (chosen != nullptr && (!chosen->attached || chosen->shards > 0)) own.for_all = *chosen;
    if (worker.last_snapshot && !own.for_all) own.snapshot_state = worker.last_snapshot->state;
    own.latest = worker.checkpointer.latest;
  }
  const auto all = communicator.all_gather({CollectiveKind::kStart, wire::encode(own)});
  auto announcement = wire::decode<Announcement>(all[0].body);
  for (const GatherPayload& part : all) {
    auto theirs = wire::decode<Announcement>(part.body);
    worker.edits_after_commit = std::max(worker.edits_after_commit, theirs.edits);
    if (!announcement.shard_state) announcement.shard_state = std::move(theirs.shard_state);
  }
  if (announcement.checkpoint) announcement.shard_state.reset();
  return announcement;
}

/// Each rank reads its share of the files. Returns the damage that any of them has found.
std::optional<std::string> read_shards(WorkerState& worker, Communicator& communicator,
                                       const message::Enter& enter, const Checkpoint& checkpoint) {
  std::string damage;
  try {
    worker.checkpoint_pieces =
        worker.checkpointer.read_shards(checkpoint, enter.rank, enter.world_size);
  } catch (const DataError& error) {
    damage = error.what();
  }
  for (GatherPayload& part : communicator.all_gather({CollectiveKind::kStart, damage})) {
    if (part.body.empty()) continue;
    worker.checkpoint_pieces.clear();
    return std::move(part.body);
  }
  worker.last_snapshot.reset();
  return std::nullopt;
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
  sort_out(worker, enter.state);
  CheckpointSearch search{enter.checkpoints};
  Announcement announcement = announce(worker, communicator, enter, search, resume_point);
  while (announcement.for_all && announcement.for_all->shards > 0) {
    const auto damage = read_shards(worker, communicator, enter, *announcement.for_all);
    if (!damage) break;
    if (enter.rank == 0) search.pass_over(worker, *damage);
    announcement = announce(worker, communicator, enter, search, resume_point);
  }
  resume_point.latest_checkpoint = announcement.latest;
  if (announcement.shard_state) {
    resume_point.state = *announcement.shard_state;
  } else {
    worker.other_snapshots.clear();
  }
  if (const std::optional<Checkpoint>& checkpoint = announcement.for_all) {
    resume_point.state = checkpoint->state;
    if (enter.rank != 0 && !checkpoint->attached)
      resume_point.user_folder = worker.checkpointer.fetch(*checkpoint, false);
  }
  if (announcement.snapshot_state) {
    resume_point.state = *announcement.snapshot_state;
    share_snapshot(worker, communicator, enter.rank, resume_point.state);
  }
  const RunState& start = resume_point.state;
  worker.driver.send(
      message::Resumed{start.version.steps, start.rows, start.reports, announcement.checkpoint});
  resume_point.in_pieces =
      announcement.shard_state || (announcement.for_all && announcement.for_all->attached);
  resume_point.attached = resume_point.in_pieces || announcement.snapshot_state;
  resume_point.resumed = resume_point.attached || announcement.for_all;
  return resume_point;
}

void assemble_pieces(WorkerState& worker, Communicator& communicator, int64_t rank,
                     Trainable& trainable, ShardGroup* shards, const RunState& state, bool first) {
  std::vector<SavedBuffer> own = std::exchange(worker.checkpoint_pieces, {});
  if (first) {
    trainable.snapshot();
    own = worker.copy(trainable.save_state())->buffers;
  } else if (!worker.other_snapshots.empty()) {
    own = worker.all_buffers().buffers;
    const int64_t before = worker.other_snapshots.front().place.shards;
    const bool alike = shards != nullptr && shards->place().shards == before;
    if (!alike || !shards->keeps_copies()) worker.spare_buffers.clear();
  }
  SavedState assembled;
  {
    PiecePool pool(communicator, rank, std::move(own));
    assembled.buffers = pool.take_others();
    std::ranges::move(pool.take(trainable.wanted_pieces(assembled.buffers), worker.spare_buffers),
                      std::back_inserter(assembled.buffers));
  }
  if (shards == nullptr) {
    trainable.load_state(std::exchange(assembled, {}).buffers);
    trainable.snapshot();
    worker.last_snapshot = {state, worker.copy(trainable.save_state())};
  } else {
    worker.last_snapshot = {state, std::make_shared<const SavedState>(std::move(assembled)),
                            shards->place(), state.version};
    if (shards->keeps_copies()) {
      shards->send_copy(state.version, readers_of(*worker.last_snapshot->attached),
                        /*replace=*/false);
    }
    shards->barrier();
  }
  worker.drop_older_snapshots();
  worker.reserve_spare_buffers();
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
