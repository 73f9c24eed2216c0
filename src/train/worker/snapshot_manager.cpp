#include "train/worker/snapshot_manager.h"

#include <algorithm>
#include <utility>

#include "train/checkpoint/retention.h"

namespace headrace::train {
namespace {

constexpr double kMinCopySeconds = 0.005;
constexpr double kMinOverdueSeconds = 60;
constexpr int64_t kFirstWatchedUpdates = 3;
constexpr int64_t kWatchPeriod = 61;

}  // namespace

SnapshotManager::SnapshotManager(WorkerState& worker, Trainable& trainable,
                                 const message::Enter& enter, double copy_seconds)
    : worker_(worker),
      trainable_(trainable),
      generation_(enter.generation),
      writes_(enter.rank == 0),
      copy_seconds_(copy_seconds) {}

void SnapshotManager::take(RunState state) {
  const bool writes = writes_next() || worker_.checkpointer.overdue();
  const bool whole = (writes && writes_) || keeps_whole(state);
  shallow_.reset();
  whole ? trainable_.snapshot_to_save() : trainable_.snapshot();
  shallow_ = Shallow{.snapshot = {.state = std::move(state)}, .confirmed = true};
  undigested_ = true;
  if (whole) copy_to_last_snapshot(shallow_->snapshot.state);
  if (writes) write_checkpoint();
}

void SnapshotManager::propose(RunState state) {
  shallow_.reset();
  undigested_ = false;
  trainable_.snapshot();
  shallow_ = Shallow{.snapshot = {.state = std::move(state)}};
}

void SnapshotManager::confirm(StateVersion version) {
  if (!shallow_ || shallow_->confirmed) return;
  shallow_->snapshot.state.version = version;
  shallow_->confirmed = true;
  undigested_ = true;
  if (shallow_->snapshot.attached || keeps_whole(shallow_->snapshot.state)) materialize();
}

/// An optimiser makes its moments in the first step. Copying them at once shows early whether the
/// memory suffices, and spares the first checkpoint or recovery the slow first touch of it.
bool SnapshotManager::keeps_whole(const RunState& state) const {
  const std::optional<Snapshot>& last = worker_.last_snapshot;
  if (state.version.steps > 0 && (!last || last->state.version.steps == 0)) return true;
  return worker_.materialize_every_step || renew_ || state.version.steps + 1 == validation_due_;
}

/// If this is interrupted, the shallow snapshot stays, and `keep` starts again from it.
void SnapshotManager::copy_to_last_snapshot(RunState state) {
  const std::vector<StateBuffer> buffers = trainable_.save_state();
  StateDraft draft = worker_.draft_for(infos_of(buffers));
  if (!worker_.fits_beside(draft)) {
    for (Deferred& deferred : deferred_) move_to_storage(deferred);
    worker_.checkpointer.wait();
  }
  since_copy_.lap();
  worker_.make_room(draft);
  worker_.last_snapshot = {std::move(state), std::move(draft).copy_from(buffers)};
  copy_seconds_ = since_copy_.lap();
  renew_ = false;
  shallow_.reset();
}

void SnapshotManager::materialize() {
  if (!shallow_) return;
  Snapshot& snapshot = shallow_->snapshot;
  if (!snapshot.attached) {
    if (!trainable_.intact()) return drop_shallow();
    if (shallow_->confirmed) return copy_to_last_snapshot(snapshot.state);
    snapshot.attached = worker_.copy_beside(trainable_.save_state(), /*if_it_fits=*/true);
  }
  if (!shallow_->confirmed) return;
  worker_.last_snapshot = std::move(snapshot);
  shallow_.reset();
}

void SnapshotManager::keep() {
  deferred_.clear();
  if (shallow_ && shallow_->confirmed) materialize();
}

void SnapshotManager::defer_checkpoint(RunState state) {
  Metrics metrics = std::exchange(wanted_, std::nullopt).value_or(Metrics{});
  if (shallow_ && shallow_->confirmed) materialize();
  shallow_.reset();
  undigested_ = false;
  if (!writes_) return;
  trainable_.snapshot_after_loops();
  const std::vector<StateBuffer> buffers = trainable_.save_state();
  Deferred deferred{
      {checkpoint_name(generation_, written_++), true, std::move(state), std::move(metrics)},
      infos_of(buffers),
      worker_.copy_beside(buffers, /*if_it_fits=*/true)};
  if (!deferred.attached) {
    deferred.checkpoint = worker_.checkpointer.stage(std::move(deferred.checkpoint), buffers);
  }
  deferred_.push_back(std::move(deferred));
}

/// In memory it shares buffers with the last snapshot, which could then not be overwritten.
void SnapshotManager::move_to_storage(Deferred& deferred) {
  if (!deferred.attached) return;
  deferred.checkpoint =
      worker_.checkpointer.stage(deferred.checkpoint, readers_of(*deferred.attached));
  deferred.attached.reset();
}

/// Whether a deferred checkpoint is newer than the last snapshot.
bool SnapshotManager::deferred_is_ahead() const {
  const std::optional<Snapshot>& last = worker_.last_snapshot;
  return !deferred_.empty() &&
         (!last || last->state.version < deferred_.back().checkpoint.state.version);
}

void SnapshotManager::publish_newest_deferred(bool resumable) {
  Deferred newest = std::move(deferred_.back());
  deferred_.pop_back();
  newest.checkpoint.resumable = resumable;
  if (resumable) worker_.checkpointer.finish();
  worker_.checkpointer.publish(std::move(newest.checkpoint), std::move(newest.attached));
}

void SnapshotManager::finish(const std::optional<RunState>& state) {
  if (!writes_) return;
  if (state) {
    shallow_.reset();
    trainable_.snapshot_after_loops();
    copy_to_last_snapshot(*state);
  }
  // The function has returned without a further step, so there is no later place to resume from.
  if (deferred_is_ahead()) publish_newest_deferred(/*resumable=*/true);
  write_checkpoint();
}

/// While a checkpoint is being written from the last snapshot, renewing that could mean waiting.
bool SnapshotManager::stale() const {
  if (worker_.last_snapshot && worker_.last_snapshot->attached.use_count() > 1) return false;
  return since_copy_.seconds() > worker_.renewal_factor * std::max(copy_seconds_, kMinCopySeconds);
}

bool SnapshotManager::take_overdue() {
  return worker_.checkpointer.overdue() && since_copy_.seconds() > kMinOverdueSeconds &&
         !std::exchange(was_overdue_, true);
}

void SnapshotManager::note_validation(int64_t steps) {
  if (steps == validated_at_) return;
  validation_due_ = (2 * steps) - std::exchange(validated_at_, steps);
}

/// Asking whether the snapshot is intact costs as much as taking it, so only some steps do. A
/// trainable may learn from the question what to copy. If the answer stays no, every snapshot is
/// materialised.
void SnapshotManager::watch_for_early_changes() {
  ++updates_;
  if (early_changes_ == 0 && updates_ > kFirstWatchedUpdates && updates_ % kWatchPeriod != 0)
    return;
  early_changes_ = trainable_.intact() ? 0 : early_changes_ + 1;
  worker_.materialize_every_step |= early_changes_ > 3;
}

void SnapshotManager::before_update(int64_t steps) {
  if (shallow_ && shallow_->confirmed) watch_for_early_changes();
  if (!writes_next()) return;
  materialize();
  // Without a snapshot of the weights as they were reported, the next one has to do.
  const std::optional<Snapshot>& last_snapshot = worker_.last_snapshot;
  if (!deferred_is_ahead()) {
    if (last_snapshot && last_snapshot->state.version.steps == steps) write_checkpoint();
  } else if (Checkpoint& newest = deferred_.back().checkpoint;
             wanted_ && newest.state.version.steps == steps) {
    newest.metrics.merge(*std::exchange(wanted_, std::nullopt));
  }
}

void SnapshotManager::write_checkpoint() {
  Metrics metrics = std::exchange(wanted_, std::nullopt).value_or(Metrics{});
  if (!writes_) return;
  materialize();
  const std::optional<Snapshot>& last = worker_.last_snapshot;
  const std::optional<StateVersion>& latest = worker_.checkpointer.latest;
  if (last && latest <= last->state.version) {
    if (!deferred_.empty() && deferred_.back().buffers == infos_of(last->attached->buffers)) {
      // One checkpoint serves both.
      Checkpoint& newest = deferred_.back().checkpoint;
      metrics.merge(newest.metrics);
      newest.metrics = std::move(metrics);
      newest.state = last->state;
      publish_newest_deferred(/*resumable=*/true);
    } else if (latest != last->state.version || !metrics.empty()) {
      worker_.checkpointer.write(*last, checkpoint_name(generation_, written_++),
                                 std::move(metrics));
    }
  }
  while (!deferred_.empty()) publish_newest_deferred(/*resumable=*/false);
}

}  // namespace headrace::train
