#pragma once

#include <cstdint>
#include <optional>

#include "headrace/trainable.h"
#include "train/worker/worker_state.h"

namespace headrace::train {

/// Takes the snapshots of one attempt, and has checkpoints written from them.
///
/// A shallow snapshot is cheap, because it does not copy the weights; so it is valid only until the
/// next optimiser step. Materialising it copies everything to host memory, as
/// `WorkerState::last_snapshot`.
class SnapshotManager {
 public:
  SnapshotManager(WorkerState& worker, Trainable& trainable, const message::Enter& enter)
      : worker_(worker),
        trainable_(trainable),
        generation_(enter.generation),
        writes_(enter.rank == 0) {}

  /// Copies the attached state now, for the next `take_shallow` to use.
  void prepare();
  void drop_prepared() { prepared_.reset(); }
  [[nodiscard]] bool prepared() const { return prepared_ != nullptr; }

  /// Takes a shallow snapshot, and advances `state.version`. Writes a checkpoint if one is wanted
  /// or overdue.
  void take_shallow(RunState& state, const Logged& local_logs);

  /// Updates the run state in the latest snapshot, and keeps its attached state.
  void amend(RunState& state, const Logged& local_logs);

  /// Does nothing if there is no shallow snapshot, or if the weights have changed since it was
  /// taken.
  void materialize();

  /// Makes the next snapshot a checkpoint, or the latest one if an optimiser step comes first.
  void want_checkpoint(const Metrics& metrics) { wanted_ = metrics; }
  [[nodiscard]] bool wants_checkpoint() const { return wanted_.has_value(); }

  void before_update();
  void drop_shallow() { shallow_.reset(); }

  /// Writes the latest snapshot as a checkpoint, unless that has been done.
  void write_checkpoint();

 private:
  WorkerState& worker_;
  Trainable& trainable_;
  int64_t generation_;
  bool writes_;
  int64_t written_ = 0;
  std::shared_ptr<const std::string> prepared_;
  bool weights_changed_ = false;  ///< The user has changed the weights since the last snapshot.
  bool weights_changed_before_ = false;  ///< The same was true in the previous step.
  std::optional<Snapshot> shallow_;      ///< Set until it is materialised or invalid.
  std::optional<Metrics> wanted_;
};

}  // namespace headrace::train
