#pragma once

#include <cstdint>
#include <optional>

#include "headrace/trainable.h"
#include "train/worker/worker_state.h"

namespace headrace::train {

/// Keeps the safe points of one entry, and has checkpoints written from them.
///
/// Marking one is cheap, as it leaves the weights where they are; so it lasts only until the next
/// update. Copying it to the workplace makes it last.
class SnapshotManager {
 public:
  SnapshotManager(WorkerState& workplace, Trainable& trainable, const message::Enter& enter)
      : workplace_(workplace),
        trainable_(trainable),
        generation_(enter.generation),
        writes_(enter.rank == 0) {}

  /// Copies the framework's part of the next `mark` now.
  void prepare_mark();
  void forget_preparation() { prepared_.reset(); }
  [[nodiscard]] bool prepared() const { return prepared_ != nullptr; }

  /// Moves `state` to its next stage. Writes a checkpoint if one is wanted or overdue.
  void mark(RunState& state, const Logged& own_logs);

  /// Like `mark`, where the framework's part has not changed since the last.
  void amend(RunState& state, const Logged& own_logs);

  /// Does nothing if the mark is lost, or is copied already.
  void copy();

  /// The next mark becomes a checkpoint, or the last one if an update comes first.
  void want_checkpoint(const Metrics& metrics) { wanted_ = metrics; }
  [[nodiscard]] bool wants_checkpoint() const { return wanted_.has_value(); }

  void before_update();
  void lose_mark() { mark_.reset(); }

  /// Writes the latest safe point, unless that has been done.
  void write_checkpoint();

 private:
  WorkerState& workplace_;
  Trainable& trainable_;
  int64_t generation_;
  bool writes_;
  int64_t written_ = 0;
  std::shared_ptr<const std::string> prepared_;
  bool spoilt_ = false;           ///< The user has changed weights since the last mark.
  bool spoilt_before_ = false;    ///< Likewise in the step before.
  std::optional<Snapshot> mark_;  ///< Until it is copied or lost.
  std::optional<Metrics> wanted_;
};

}  // namespace headrace::train
