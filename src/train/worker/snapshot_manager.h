#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "core/stopwatch.h"
#include "headrace/trainable.h"
#include "train/worker/worker_state.h"

namespace headrace::train {

/// Takes the snapshots of one attempt, and has checkpoints written from them. It does no
/// communication.
///
/// A shallow snapshot is cheap, because it does not copy the weights; so it is valid only until
/// they change. Materialising it copies everything to host memory, as `WorkerState::last_snapshot`.
/// A failure that finds no valid shallow snapshot goes back to that copy, and redoes the steps
/// since.
///
/// A worker has room for only one copy of a large state. So a state that does not count yet is not
/// copied then: a proposal waits until it is confirmed, and a deferred checkpoint goes to storage.
class SnapshotManager {
 public:
  /// `copy_seconds` estimates how long materialising takes.
  SnapshotManager(WorkerState& worker, Trainable& trainable, const message::Enter& enter,
                  double copy_seconds);

  /// Takes a shallow snapshot. Writes a checkpoint if one is wanted or overdue.
  void take(RunState state);

  /// Takes one that only counts once it is confirmed, when it gets its `version`.
  void propose(RunState state);
  void confirm(StateVersion version);

  void drop_shallow() { shallow_.reset(); }

  /// Does nothing if there is no shallow snapshot, or if the weights have changed since it was
  /// taken.
  void materialize();

  /// Materialises the snapshot as the attempt ends, unless it is only a proposal.
  void keep();

  /// Saves the state for the checkpoint that is wanted, at a place to which the function is not
  /// sure to come back. So the next snapshot is written too. If that has the same state, one
  /// checkpoint serves both, and otherwise this one is published as not resumable.
  void defer_checkpoint(RunState state);

  /// Takes the snapshot of a function that has returned, if `state` is given, and writes what is
  /// not written yet.
  void finish(const std::optional<RunState>& state);

  /// Makes the next snapshot a checkpoint, or the latest one if an optimiser step comes first.
  void want_checkpoint(const Metrics& metrics) {
    if (writes_) wanted_ = metrics;
  }

  /// Only rank 0 writes checkpoints, so the other ranks never want one.
  [[nodiscard]] bool wants_checkpoint() const { return wanted_.has_value(); }

  /// Whether the next snapshot is written, as it is wanted or follows a deferred checkpoint.
  [[nodiscard]] bool writes_next() const { return wanted_ || deferred_at_; }

  /// Whether no snapshot has been written since a checkpoint was deferred at an earlier step.
  [[nodiscard]] bool behind(int64_t steps) const {
    return deferred_at_ && deferred_at_->steps < steps;
  }

  /// Whether `last_snapshot` is so old that copying again costs little in comparison.
  [[nodiscard]] bool stale() const;
  void renew() { renew_ = true; }

  /// Returns true once, when a checkpoint is overdue and there has been no snapshot for a minute.
  bool take_overdue();

  /// Records a validation right after that step. A failure in it must redo the step, so the
  /// snapshot before the next one that is expected is materialised.
  void note_validation(int64_t steps);

  /// Writes the checkpoint that is wanted, while the weights are still those of `steps` steps.
  void before_update(int64_t steps);

  /// Returns the digest of the latest snapshot once, and then zero.
  uint64_t take_digest() { return std::exchange(undigested_, false) ? trainable_.digest() : 0; }

 private:
  struct Shallow {
    Snapshot snapshot;  ///< Only a proposal keeps its attached state here.
    bool confirmed = false;
  };

  struct Deferred {
    Checkpoint checkpoint;
    std::vector<BufferInfo> buffers;
    SharedState attached;  ///< Null if the checkpoint is staged in storage instead.
  };

  void copy_to_last_snapshot(RunState state);
  [[nodiscard]] bool keeps_whole(const RunState& state) const;
  void write_checkpoint();
  void publish_deferred(bool resumable);
  [[nodiscard]] bool past_deferred() const;
  void watch_for_early_changes();

  WorkerState& worker_;
  Trainable& trainable_;
  int64_t generation_;
  bool writes_;
  int64_t written_ = 0;
  std::optional<Shallow> shallow_;
  std::optional<Metrics> wanted_;
  std::optional<Deferred> deferred_;
  std::optional<StateVersion> deferred_at_;  ///< It is set until a later snapshot is written.
  bool undigested_ = false;

  Stopwatch since_copy_;
  double copy_seconds_;
  bool renew_ = false;
  bool was_overdue_ = false;
  int64_t validated_at_ = 0;
  int64_t validation_due_ = 0;

  int64_t updates_ = 0;
  int64_t early_changes_ = 0;  ///< The steps in a row whose shallow snapshot did not last.
};

}  // namespace headrace::train
