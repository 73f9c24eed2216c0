#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "train/run_state.h"

namespace headrace::train {

/// Follows a training function through its loops over epochs and loaders, and keeps that part of
/// the run's state. When the function is entered again, it leads it back to where it was: finished
/// epochs and finished training passes are empty. No I/O, and no other rank.
class LoopTracker {
 public:
  struct Pass {
    enum class Kind : uint8_t {
      kSkipped,   ///< Trained on before.
      kReplayed,  ///< On the way back, and not trained on: it runs, but moves no cursor.
      kLive,
    };

    std::string loader;
    Kind kind = Kind::kLive;
    int64_t number = 0;  ///< Among the loader's passes in this scope or epoch.
    Cursor start;
    Cursor cursor;
    int64_t batches = 0;
    bool trained = false;
    bool recorded = false;  ///< Trained on in this scope or epoch.

    /// Whether its last batch has been given.
    [[nodiscard]] bool at_end() const { return cursor.epoch > start.epoch; }
  };

  /// `state` outlives it.
  explicit LoopTracker(RunState& state);

  /// Whether the function has yet to reach the place that `state` was taken at.
  [[nodiscard]] bool behind() const { return behind_; }
  void catch_up();

  /// Whether what the function logs or reports now has been counted before.
  [[nodiscard]] bool repeats() const;

  /// Tells whether the report is a new one.
  bool note_report();

  [[nodiscard]] bool in_epoch() const { return scope_ % 2 == 1; }

  /// The current epoch or, outside a loop, the number that the last loop finished.
  [[nodiscard]] int64_t epoch() const;

  void end_epoch();
  std::optional<int64_t> begin_epoch(int64_t count);
  void leave_epochs();
  void note_return() { state_.scope = RunState::kReturned; }

  /// The state has a place for `loader`.
  Pass begin_pass(const std::string& loader);

  /// For a second pass over a loader. Within one that is trained on, it moves no cursor; one that
  /// is not is set aside like a peek, until it is trained on after all.
  Pass begin_nested_pass(const std::string& loader);
  void set_aside(Pass& pass);

  void note_batch(Pass& pass, const Cursor& cursor);
  void note_training(Pass& pass);

  /// After a break, training moves on to the loader's next epoch, and a peek has eaten nothing.
  void abandon(Pass& pass, bool peek);

  /// For a pass that stays open while the epoch or scope changes.
  void carry_over(Pass& pass);

  /// The state to store with a checkpoint of the user's own. Within an epoch, that ends the epoch,
  /// unless it is taken in the loop over `open`.
  [[nodiscard]] RunState own_checkpoint_state(const Pass* open) const;

 private:
  void enter_scope(int64_t scope);
  void record(const Pass& pass);
  [[nodiscard]] bool awaits_a_pass() const;

  RunState& state_;
  int64_t scope_ = 0;
  bool behind_ = true;
  int64_t repeated_reports_ = 0;          ///< In this scope.
  std::map<std::string, int64_t> begun_;  ///< Passes in this scope or epoch, by loader.
};

}  // namespace headrace::train
