#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "train/run_state.h"
#include "train/worker/loop_tracker.h"

namespace headrace::train {

/// Watches how the function leaves its loops after a step. If it then returns, it has met a step
/// limit, and a longer run must go on from that step. If it trains on, it has dropped rows.
class EarlyExit {
 public:
  /// `run` must outlive this object.
  explicit EarlyExit(const RunState& run) : run_(run) {}

  /// Returns a warning if the step follows a training pass that was left outside a loop over
  /// epochs, or if it is not the first to train on a batch that was only peeked at.
  std::optional<std::string> note_step(bool from_a_pass);

  /// Call these after the `LoopTracker` has handled the same event.
  void note_epoch();
  void note_left_epochs();

  /// Call this before it has. `at_limit` says that the function has just read the step count.
  void note_left_pass(const LoopTracker::Pass& pass, bool at_limit);
  void note_pass() { epoch_untouched_ = false; }

  /// Records that the loop ends because its batches have run out, as when a zipped loader's have.
  void note_natural_end() { ran_out_ = true; }

  /// Records rows that an earlier run has left out of that loader's epoch.
  void note_dropped_rows(const std::string& loader) { dropped_from_ = loader; }

  /// Returns where a longer run goes on, without its `program`, if the function returns now.
  [[nodiscard]] std::optional<Continuation> continuation() const;

 private:
  void mark();

  const RunState& run_;
  std::optional<Continuation> last_step_;
  int64_t reports_at_step_ = 0;
  bool left_pass_ = false;    ///< Since that step, it has left a pass over a training loader.
  bool in_mid_pass_ = false;  ///< That pass had rows left.
  bool ran_out_ = false;
  bool at_limit_ = false;
  bool epoch_untouched_ = false;
  std::optional<std::string> dropped_from_;
  std::optional<std::string> peeked_at_;
  int64_t peeking_steps_ = 0;
};

}  // namespace headrace::train
