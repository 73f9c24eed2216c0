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
  const bool writes = wanted_ || worker_.checkpointer.overdue();
  propose(std::move(state));
  // A trainable may learn only from this question what it has to include.
  if (writes && writes_ && !trainable_.intact()) trainable_.snapshot();
  accept();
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
  accept();
}

void SnapshotManager::accept() {
  write_deferred();
  shallow_->confirmed = true;
  undigested_ = true;
  const bool validation_next = shallow_->snapshot.state.version.steps + 1 == validation_due_;
  if (shallow_->snapshot.attached || worker_.materialize_every_step || renew_ || validation_next) {
    materialize();
  }
}

std::shared_ptr<const std::string> SnapshotManager::copy() {
  since_copy_.lap();
  auto bytes = std::make_shared<const std::string>(trainable_.save());
  copy_seconds_ = since_copy_.lap();
  renew_ = false;
  return bytes;
}

void SnapshotManager::materialize() {
  if (shallow_ && !shallow_->snapshot.attached) {
    if (!trainable_.intact()) return drop_shallow();
    shallow_->snapshot.attached = copy();
  }
  if (!shallow_ || !shallow_->confirmed) return;
  worker_.last_snapshot = std::move(shallow_->snapshot);
  shallow_.reset();
}

void SnapshotManager::defer_checkpoint(RunState state) {
  Metrics metrics = std::exchange(wanted_, std::nullopt).value_or(Metrics{});
  materialize();
  shallow_.reset();
  undigested_ = false;
  if (!writes_) return;
  write_deferred();
  trainable_.snapshot_after_loops();
  deferred_.emplace(
      Snapshot{std::move(state), std::make_shared<const std::string>(trainable_.save())},
      std::move(metrics));
}

void SnapshotManager::write_deferred() {
  auto deferred = std::exchange(deferred_, std::nullopt);
  if (!deferred) return;
  worker_.last_snapshot = std::move(deferred->first);
  worker_.checkpointer.write(*worker_.last_snapshot, checkpoint_name(generation_, written_++),
                             std::move(deferred->second));
}

void SnapshotManager::finish(const std::optional<RunState>& state) {
  if (!writes_) return;
  if (state) {
    shallow_.reset();
    trainable_.snapshot_after_loops();
    Snapshot last{*state, copy()};
    if (deferred_ && *deferred_->first.attached == *last.attached) {
      // One checkpoint serves both reports.
      if (!wanted_) wanted_.emplace();
      wanted_->merge(deferred_->second);
      deferred_.reset();
    }
    write_deferred();
    worker_.last_snapshot = std::move(last);
  }
  write_deferred();
  write_checkpoint();
}

bool SnapshotManager::stale() const {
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
  write_deferred();
  if (shallow_ && shallow_->confirmed) watch_for_early_changes();
  if (!wanted_ || !writes_) return;
  materialize();
  // Without a snapshot of the weights as they were reported, the next one has to do.
  if (worker_.last_snapshot->state.version.steps == steps) write_checkpoint();
}

void SnapshotManager::write_checkpoint() {
  Metrics metrics = std::exchange(wanted_, std::nullopt).value_or(Metrics{});
  if (!writes_) return;
  materialize();
  const std::optional<Snapshot>& last_snapshot = worker_.last_snapshot;
  if (!last_snapshot ||
      (worker_.checkpointer.latest == last_snapshot->state.version && metrics.empty()))
    return;
  worker_.checkpointer.write(*last_snapshot, checkpoint_name(generation_, written_++),
                             std::move(metrics));
}

}  // namespace headrace::train
