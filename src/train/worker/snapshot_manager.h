#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "core/stopwatch.h"
#include "headrace/trainable.h"
#include "train/shards/shard_group.h"
#include "train/worker/worker_state.h"

namespace headrace::train {

/// Takes the snapshots of one attempt, and has checkpoints written from them. For a state that is
/// not sharded, it does no communication. For a sharded one, all ranks write, and they must make
/// the same calls to `take`, `confirm`, `finish`, `before_update`, `after_sync` and `after_commit`.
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
  /// `copy_seconds` estimates how long materialising takes. `shards` is null unless the state is
  /// sharded.
  SnapshotManager(WorkerState& worker, Trainable& trainable, const message::Enter& enter,
                  double copy_seconds, ShardGroup* shards);

  /// Takes a shallow snapshot. Writes a checkpoint if one is wanted or overdue. `logged` gives the
  /// state's logged sums. It may wait for a device, and so is called as late as possible.
  void take(RunState state, const std::function<Logged()>& logged);

  /// Takes the place of `take` on a rank that has to do without this snapshot.
  void skip();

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

  /// Ranks that write no checkpoints never want one.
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

  /// Call these once the gradients are averaged, and once the step has become `version`. With
  /// `snapshot_follows`, the neighbour has a copy of this rank's shard when that call returns.
  void after_sync();
  void after_commit(StateVersion version, bool snapshot_follows);

  /// Call this at each all-gather that another snapshot may follow.
  void note_all_gather() { peers_may_lack_next_ = !shallow_; }

  /// For a sharded state, this says that the checkpoint interval has passed.
  void note_overdue() { overdue_ = true; }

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

  /// The copy of its shard that this rank has sent last.
  struct SentCopy {
    StateVersion version;
    std::vector<BufferInfo> buffers;
    std::optional<int64_t> edits;  ///< It is set from a commit to the snapshot after it.
  };

  [[nodiscard]] bool keeps_copies() const { return shards_ != nullptr && shards_->keeps_copies(); }
  [[nodiscard]] bool holds_on_all_ranks(bool holds) const;
  [[nodiscard]] Shallow new_shallow(RunState state, bool confirmed) const;
  [[nodiscard]] Checkpoint new_checkpoint(RunState state, Metrics metrics);
  [[nodiscard]] bool take_overdue_checkpoint();

  // snapshot_copies.cpp implements these two collectives.
  void copy_commit(StateVersion version);
  void secure_shallow();

  [[nodiscard]] std::vector<StateBuffer> buffers_of(const Snapshot& snapshot) const;
  void await_twins();
  void copy_shallow();
  void copy_to_last_snapshot(Snapshot snapshot, std::span<const StateBuffer> buffers);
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

  ShardGroup* shards_;
  std::optional<SentCopy> sent_;
  bool overdue_ = false;
  /// Whether the group may break before its other ranks have taken the next snapshot.
  bool peers_may_lack_next_ = false;
  bool keeps_previous_ = false;  ///< Whether `last_snapshot` is set aside, and not overwritten.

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
