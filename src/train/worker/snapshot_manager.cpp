#include "train/worker/snapshot_manager.h"

#include <algorithm>
#include <utility>

#include "core/ipc/wire.h"
#include "train/checkpoint/retention.h"

namespace headrace::train {
namespace {

constexpr double kMinCopySeconds = 0.005;
constexpr double kMinOverdueSeconds = 60;
constexpr int64_t kFirstWatchedUpdates = 3;
constexpr int64_t kWatchPeriod = 61;

bool agree(const Metrics& first, const Metrics& second) {
  return std::ranges::all_of(first, [&](const auto& entry) {
    const auto other = second.find(entry.first);
    return other == second.end() || other->second == entry.second;
  });
}

}  // namespace

SnapshotManager::SnapshotManager(WorkerState& worker, Trainable& trainable,
                                 const message::Enter& enter, double copy_seconds,
                                 ShardGroup* shards)
    : worker_(worker),
      trainable_(trainable),
      generation_(enter.generation),
      writes_(enter.rank == 0 || shards != nullptr),
      shards_(shards),
      copy_seconds_(copy_seconds) {}

bool SnapshotManager::holds_on_all_ranks(bool holds) const {
  return shards_ != nullptr ? shards_->lowest(holds ? 1 : 0) == 1 : holds;
}

SnapshotManager::Shallow SnapshotManager::new_shallow(RunState state, bool confirmed) const {
  return {
      {.state = std::move(state), .place = shards_ != nullptr ? shards_->place() : ShardPlace{}},
      confirmed};
}

Checkpoint SnapshotManager::new_checkpoint(RunState state, Metrics metrics) {
  Checkpoint checkpoint{checkpoint_name(generation_, written_++), true, std::move(state),
                        std::move(metrics)};
  if (shards_ != nullptr) shards_->assign_part(checkpoint);
  return checkpoint;
}

bool SnapshotManager::take_overdue_checkpoint() {
  return shards_ != nullptr ? std::exchange(overdue_, false) : worker_.checkpointer.overdue();
}

void SnapshotManager::take(RunState state, const std::function<Logged()>& logged) {
  const bool writes = take_overdue_checkpoint() || writes_next();
  const bool whole = (writes && writes_) || keeps_copies() || keeps_whole(state);
  shallow_.reset();
  whole ? trainable_.snapshot_to_save() : trainable_.snapshot();
  state.logged = logged();
  shallow_ = new_shallow(std::move(state), /*confirmed=*/true);
  undigested_ = true;
  if (writes) await_twins();
  if (whole) copy_shallow();
  if (writes) write_checkpoint();
}

void SnapshotManager::skip() {
  if (shards_ == nullptr) return;
  shallow_.reset();
  if (keeps_copies()) secure_shallow();
  if (!take_overdue_checkpoint() && !writes_next()) return;
  await_twins();
  write_checkpoint();
}

/// A checkpoint's snapshot overwrites the last one at once, which ranks that were cut off in the
/// report still need. So a rank keeps both unless it knows that all have come this far.
void SnapshotManager::await_twins() {
  if (shards_ != nullptr && !keeps_copies() && !shards_->await_peers()) keeps_previous_ = true;
}

void SnapshotManager::propose(RunState state) {
  shallow_.reset();
  undigested_ = false;
  trainable_.snapshot();
  shallow_ = new_shallow(std::move(state), /*confirmed=*/false);
}

void SnapshotManager::confirm(StateVersion version) {
  if (keeps_copies() && shallow_ && !trainable_.intact()) drop_shallow();
  if (shallow_ && !shallow_->confirmed) {
    shallow_->snapshot.state.version = version;
    shallow_->confirmed = true;
    undigested_ = true;
    const Snapshot& snapshot = shallow_->snapshot;
    if (!keeps_copies() && (snapshot.attached || keeps_whole(snapshot.state))) materialize();
  }
  if (keeps_copies()) secure_shallow();
}

/// An optimiser makes its moments in the first step. Copying them at once shows early whether the
/// memory suffices, and spares the first checkpoint or recovery the slow first touch of it.
bool SnapshotManager::keeps_whole(const RunState& state) const {
  const std::optional<Snapshot>& last = worker_.last_snapshot;
  if (state.version.steps > 0 && (!last || last->state.version.steps == 0)) return true;
  return worker_.materialize_every_step || renew_ || state.version.steps + 1 == validation_due_;
}

void SnapshotManager::copy_shallow() {
  if (keeps_copies()) return secure_shallow();
  copy_to_last_snapshot(shallow_->snapshot, trainable_.save_state());
}

/// If this is interrupted, the shallow snapshot stays, and `keep` starts again from it.
void SnapshotManager::copy_to_last_snapshot(Snapshot snapshot,
                                            std::span<const StateBuffer> buffers) {
  StateDraft draft = worker_.draft_for(infos_of(buffers));
  if (keeps_previous_) {
    draft.allocate_from(worker_.spare_buffers);
    snapshot.attached = std::move(draft).copy_from(buffers);
    std::optional<Snapshot> other = std::move(snapshot);
    if (other->copies) other.swap(worker_.last_snapshot);
    if (other) worker_.other_snapshots.push_back(std::move(*other));
    return drop_shallow();
  }
  if (!worker_.fits_beside(draft)) {
    // A deferred checkpoint in memory shares the buffers that are about to be overwritten.
    if (deferred_ && deferred_->attached) publish_deferred(/*resumable=*/false);
    worker_.checkpointer.wait();
  }
  since_copy_.lap();
  worker_.make_room(draft);
  snapshot.attached = std::move(draft).copy_from(buffers);
  worker_.last_snapshot = std::move(snapshot);
  worker_.drop_older_snapshots();
  copy_seconds_ = since_copy_.lap();
  renew_ = false;
  shallow_.reset();
}

/// A copy is made at the commit, and goes with a snapshot from after the rest of the loop body.
/// What is not sharded, such as a scheduler, may have moved on by then, so a copy must not have it.
std::vector<StateBuffer> SnapshotManager::buffers_of(const Snapshot& snapshot) const {
  std::vector<StateBuffer> buffers = trainable_.save_state();
  if (snapshot.holding().is_copy()) {
    std::erase_if(buffers, [](const StateBuffer& it) { return !is_shards_own(it.info); });
  }
  return buffers;
}

void SnapshotManager::materialize() {
  if (!shallow_) return;
  Snapshot& snapshot = shallow_->snapshot;
  if (!snapshot.attached) {
    if (!trainable_.intact()) return drop_shallow();
    if (shallow_->confirmed) return copy_to_last_snapshot(snapshot, buffers_of(snapshot));
    if (keeps_copies()) return;
    snapshot.attached = worker_.copy_beside(trainable_.save_state(), /*if_it_fits=*/true);
  }
  if (!shallow_->confirmed) return;
  worker_.last_snapshot = std::move(snapshot);
  shallow_.reset();
}

void SnapshotManager::keep() {
  keeps_previous_ |= keeps_copies() || (shards_ != nullptr && peers_may_lack_next_);
  if (shallow_ && shallow_->confirmed) materialize();
  if (shards_ == nullptr || !worker_.last_snapshot) return;
  worker_.fewest_workers =
      shards_->fewest_workers(worker_.last_snapshot->attached->buffers, trainable_.device_load());
}

/// Replicas have no copies to go back to, so all their ranks must take a step or none. A rank that
/// cannot tell which it is keeps the state from before the step as well.
void SnapshotManager::after_sync() {
  if (shards_ == nullptr) return drop_shallow();
  if (keeps_copies() || shards_->await_peers()) return;
  materialize();
  keeps_previous_ = true;
}

void SnapshotManager::after_commit(StateVersion version, bool snapshot_follows) {
  shallow_.reset();
  peers_may_lack_next_ = false;
  if (keeps_copies() && snapshot_follows) copy_commit(version);
}

void SnapshotManager::defer_checkpoint(RunState state) {
  Metrics metrics = std::exchange(wanted_, std::nullopt).value_or(Metrics{});
  if (shallow_ && shallow_->confirmed && !keeps_copies()) materialize();
  shallow_.reset();
  undigested_ = false;
  if (!writes_) return;
  publish_deferred(/*resumable=*/false);
  deferred_at_ = state.version;
  trainable_.snapshot_after_loops();
  const std::vector<StateBuffer> buffers = trainable_.save_state();
  Deferred deferred{new_checkpoint(std::move(state), std::move(metrics)), infos_of(buffers)};
  // A shard is always staged, as the ranks might disagree on whether theirs fit.
  if (shards_ == nullptr) deferred.attached = worker_.copy_beside(buffers, /*if_it_fits=*/true);
  if (!deferred.attached) {
    deferred.checkpoint = worker_.checkpointer.stage(std::move(deferred.checkpoint), buffers);
  }
  deferred_ = std::move(deferred);
}

void SnapshotManager::publish_deferred(bool resumable) {
  if (!deferred_) return;
  worker_.checkpointer.finish();
  deferred_->checkpoint.resumable = resumable;
  worker_.checkpointer.publish(std::move(deferred_->checkpoint), std::move(deferred_->attached));
  deferred_.reset();
}

/// Whether the last snapshot is later than every deferred checkpoint.
bool SnapshotManager::past_deferred() const {
  return worker_.last_snapshot && worker_.last_snapshot->state.version > deferred_at_;
}

void SnapshotManager::finish(const std::optional<RunState>& state) {
  if (!writes_) return;
  if (state) {
    shallow_.reset();
    trainable_.snapshot_after_loops();
    if (shards_ != nullptr) {
      shallow_ = new_shallow(*state, /*confirmed=*/true);
      copy_shallow();
    } else {
      copy_to_last_snapshot({*state}, trainable_.save_state());
    }
  }
  // The function has returned without a further step, so there is no later place to resume from.
  if (!holds_on_all_ranks(past_deferred())) publish_deferred(/*resumable=*/true);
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
  if (holds_on_all_ranks(last_snapshot && last_snapshot->state.version.steps == steps &&
                         (wanted_ || past_deferred()))) {
    write_checkpoint();
  }
  publish_deferred(/*resumable=*/false);
}

void SnapshotManager::write_checkpoint() {
  Metrics metrics = std::exchange(wanted_, std::nullopt).value_or(Metrics{});
  if (!writes_) return;
  materialize();
  Checkpointer& checkpointer = worker_.checkpointer;
  const std::optional<Snapshot>& last = worker_.last_snapshot;
  if (shards_ != nullptr) {
    const bool in_shards = last && last->place == shards_->place();
    const auto version = in_shards ? std::optional(last->state.version) : std::nullopt;
    note_all_gather();
    if (!shards_->same(wire::encode(version)) || !version) return;
  }
  if (!last || checkpointer.latest > last->state.version) return;
  if (checkpointer.latest == last->state.version && metrics.empty()) return;
  checkpointer.finish();
  if (past_deferred()) deferred_at_.reset();
  if (deferred_ && !deferred_at_ && agree(metrics, deferred_->checkpoint.metrics) &&
      holds_on_all_ranks(deferred_->buffers == infos_of(last->attached->buffers))) {
    deferred_->checkpoint.metrics.merge(metrics);
    deferred_->checkpoint.state = last->state;
    return publish_deferred(/*resumable=*/true);
  }
  // The report's own goes first, since a run that resumes from the later one does not report again.
  publish_deferred(/*resumable=*/false);
  checkpointer.publish(new_checkpoint(last->state, std::move(metrics)), last->attached);
}

}  // namespace headrace::train
