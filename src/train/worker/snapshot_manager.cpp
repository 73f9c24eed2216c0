#include "train/worker/snapshot_manager.h"

#include <utility>

#include "train/checkpoint/retention.h"

namespace headrace::train {

void SnapshotManager::prepare() {
  shallow_.reset();
  trainable_.snapshot();
  prepared_ = std::make_shared<const std::string>(trainable_.save());
}

void SnapshotManager::take_shallow(RunState& state, const Logged& local_logs) {
  shallow_.reset();
  weights_changed_ = false;
  ++state.version.snapshots;
  if (prepared_) {
    worker_.last_snapshot = {state, local_logs, std::exchange(prepared_, nullptr)};
  } else {
    trainable_.snapshot();
    shallow_ = {state, local_logs};
  }
  if (worker_.materialize_every_step) materialize();
  if (wanted_ || worker_.checkpointer.overdue()) write_checkpoint();
}

void SnapshotManager::amend(RunState& state, const Logged& local_logs) {
  std::optional<Snapshot>& snapshot = shallow_ ? shallow_ : worker_.last_snapshot;
  if (!snapshot || snapshot->state.version != state.version) return;
  ++state.version.snapshots;
  snapshot = {state, local_logs, snapshot->attached};
}

void SnapshotManager::materialize() {
  if (shallow_ && !trainable_.intact()) {
    shallow_.reset();
    weights_changed_ = true;
  }
  if (!shallow_) return;
  shallow_->attached = std::make_shared<const std::string>(trainable_.save());
  worker_.last_snapshot = std::exchange(shallow_, std::nullopt);
}

void SnapshotManager::before_update() {
  prepared_.reset();
  const bool weights_changed = weights_changed_ || (shallow_ && !trainable_.intact());
  // If the user changes the weights only now and then, as for validation, a failure can go back to
  // the last full copy. If it happens in two steps in a row, every snapshot is materialised.
  worker_.materialize_every_step |=
      std::exchange(weights_changed_before_, weights_changed) && weights_changed;
  if (wanted_ && !weights_changed) write_checkpoint();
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
