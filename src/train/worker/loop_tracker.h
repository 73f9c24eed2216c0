#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "train/run_state.h"

namespace headrace::train {

/// Records where the training function is in its loops over epochs and loaders, as part of the
/// `RunState`.
///
/// After a recovery the function starts from its first line. Until it is back at the recorded point
/// it is replaying: finished epochs and finished training passes are empty. This class does no I/O
/// and no communication.
class LoopTracker {
 public:
  struct Pass {
    enum class Kind : uint8_t {
      kSkipped,   ///< An earlier attempt trained on it, so it gives no batch.
      kReplayed,  ///< It gives batches, but does not move the run's cursor.
      kLive,
    };

    std::string loader;
    Kind kind = Kind::kLive;
    int64_t number = 0;  ///< Its index among the loader's passes in this scope or epoch.
    Cursor start;
    Cursor cursor;
    int64_t batches = 0;
    bool trained = false;
    bool recorded = false;  ///< Trained on in this scope or epoch.
    /// It follows the passes that were trained on, so a run that had ended may go on with it.
    bool may_go_on = false;

    /// Whether it crosses epochs, as a pass of `begin_batches` does. `start` is then the cursor at
    /// which it entered the loader's current epoch.
    bool continuous = false;
    std::optional<int64_t> step_limit;
    Cursor before;  ///< The cursor before its latest batch.

    /// Whether the last batch of the loader's epoch has been given.
    [[nodiscard]] bool at_end() const { return cursor.epoch > start.epoch; }
  };

  /// `state` must outlive the tracker.
  explicit LoopTracker(RunState& state);

  /// Whether the function has yet to reach the point at which `state` was saved.
  [[nodiscard]] bool replaying() const { return replaying_; }
  void end_replay();

  /// Whether a report that the function makes now was made by an earlier attempt.
  enum class Repeat : uint8_t {
    kNo,
    kYes,
    kIfItArrives,  ///< It was, unless the function never comes back to the recorded point.
  };
  [[nodiscard]] Repeat repeats() const;

  /// Counts a report, and returns what `repeats` did.
  Repeat note_report();

  [[nodiscard]] bool in_epoch() const { return scope_ % 2 == 1; }

  /// The current epoch or, outside a loop, the number that the last loop finished.
  [[nodiscard]] int64_t epoch() const;
  [[nodiscard]] int64_t scope() const { return scope_; }

  void end_epoch();
  std::optional<int64_t> begin_epoch(int64_t count);
  void leave_epochs();
  void note_return() { state_.scope = RunState::kReturned; }

  /// Moves the recorded point to that of a function that had returned. It must be replaying.
  void reopen(const Continuation& from);

  /// `loader` must be a key of `RunState::loaders`.
  Pass begin_pass(const std::string& loader);

  /// Call this first if the pass is zipped with one that has resumed in the middle. It is then the
  /// loader's latest pass, even if that is finished.
  void rejoin(const std::string& loader) { rejoined_ = loader; }

  Pass begin_batches(const std::string& loader, std::optional<int64_t> step_limit);

  /// These handle a pass that begins while another pass over the same loader is open. If the outer
  /// pass is trained on, the inner one comes from `begin_nested_pass` and does not move the cursor.
  /// Otherwise `set_aside` undoes the outer pass's effect on the cursor, unless it is trained on
  /// later.
  Pass begin_nested_pass(const std::string& loader);
  void set_aside(Pass& pass);

  void note_batch(Pass& pass, const Cursor& cursor);

  /// Makes the pass's cursor the run's, if the pass is live.
  void record(const Pass& pass);
  void note_training(Pass& pass);

  /// Handles a break. The loader moves on to its next epoch, unless the pass was only a `peek`,
  /// which leaves the cursor where the pass began.
  void abandon(Pass& pass, bool peek);

  /// Ends a continuous pass. With `unused`, the next pass gives its latest batch again.
  void end_batches(Pass& pass, bool unused);

  /// Returns the state from which `pass`, which has given no batch yet, is resumed.
  [[nodiscard]] RunState state_before(const Pass& pass) const;

  /// Moves a pass that is still open into the new epoch or scope.
  void carry_over(Pass& pass);

  /// Returns the state to store with a checkpoint of the user's own files. Within an epoch, such a
  /// checkpoint ends the epoch, unless it is taken during the pass `open`.
  [[nodiscard]] RunState user_checkpoint_state(const Pass* open) const;

 private:
  void enter_scope(int64_t scope);
  Pass number_pass(const std::string& loader);
  bool stays_left(const std::string& loader, int64_t step_limit);
  [[nodiscard]] bool awaits_a_pass() const;
  [[nodiscard]] bool awaits_a_step() const;

  RunState& state_;
  int64_t scope_ = 0;
  bool replaying_ = true;
  int64_t repeated_reports_ = 0;  ///< The reports replayed in this scope.
  int64_t steps_before_scope_ = 0;
  std::optional<std::string> rejoined_;
  std::map<std::string, int64_t> begun_;  ///< Passes in this scope or epoch, by loader.
};

}  // namespace headrace::train
