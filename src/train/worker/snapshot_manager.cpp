#include "train/worker/snapshot_manager.h"

#include <utility>

#include "train/checkpoint/retention.h"

namespace headrace::train {

void SnapshotManager::prepare_mark() {
  mark_.reset();
  trainable_.snapshot();
  prepared_ = std::make_shared<const std::string>(trainable_.save());
}

void SnapshotManager::mark(RunState& state, const Logged& own_logs) {
  mark_.reset();
  spoilt_ = false;
  ++state.position.stage;
  if (prepared_) {
    workplace_.held = {state, own_logs, std::exchange(prepared_, nullptr)};
  } else {
    trainable_.snapshot();
    mark_ = {state, own_logs};
  }
  if (workplace_.copy_every_step) copy();
  if (wanted_ || workplace_.checkpointer.overdue()) write_checkpoint();
}

void SnapshotManager::amend(RunState& state, const Logged& own_logs) {
  std::optional<Snapshot>& point = mark_ ? mark_ : workplace_.held;
  if (!point || point->state.position != state.position) return;
  ++state.position.stage;
  point = {state, own_logs, point->attached};
}

void SnapshotManager::copy() {
  if (mark_ && !trainable_.intact()) {
    mark_.reset();
    spoilt_ = true;
  }
  if (!mark_) return;
  mark_->attached = std::make_shared<const std::string>(trainable_.save());
  workplace_.held = std::exchange(mark_, std::nullopt);
}

void SnapshotManager::before_update() {
  prepared_.reset();
  const bool spoilt = spoilt_ || (mark_ && !trainable_.intact());
  // Now and then, as for validation with other weights, a failure can go back to the last copy.
  workplace_.copy_every_step |= std::exchange(spoilt_before_, spoilt) && spoilt;
  if (wanted_ && !spoilt) write_checkpoint();
}

void SnapshotManager::write_checkpoint() {
  Metrics metrics = std::exchange(wanted_, std::nullopt).value_or(Metrics{});
  if (!writes_) return;
  copy();
  const std::optional<Snapshot>& held = workplace_.held;
  if (!held || (workplace_.checkpointer.latest == held->state.position && metrics.empty())) return;
  workplace_.checkpointer.write(*held, checkpoint_name(generation_, written_++),
                                std::move(metrics));
}

}  // namespace headrace::train
