#pragma once

#include <cstdint>
#include <optional>

#include "headrace/cursor.h"
#include "headrace/loader_options.h"
#include "order/schedule.h"

namespace headrace::loader {

/// Holds a loader's cursor, and the rules by which it moves. A pass is one iteration over the
/// loader, such as one `for` loop.
class CursorTracker {
 public:
  /// `repeats_matter` says whether restarting an epoch gives other batches than moving on to the
  /// next epoch would.
  CursorTracker(Cursor start, const LoaderOptions& options, bool repeats_matter);

  [[nodiscard]] const Cursor& cursor() const { return cursor_; }

  /// Returns where a new pass would start.
  [[nodiscard]] Cursor next_start() const;

  /// Returns the cursor to save. It is the current one, unless `set_epoch` has since asked to
  /// restart the epoch.
  [[nodiscard]] Cursor saved() const { return rewound_ ? next_start() : cursor_; }

  /// Starts a pass, and returns its number. The pass starts at the beginning of the epoch, unless a
  /// restored cursor is still unused.
  int64_t begin_pass(int64_t global_batch_size);

  /// Throws StateError unless `number` is the latest pass, and nothing else has moved the cursor
  /// since.
  void check_pass(int64_t number) const;

  /// Moves past one step, and returns whether that ended the epoch.
  bool advance();

  /// Returns the steps from the cursor on, for one rank. `global_batch_size` counts until one is
  /// frozen.
  [[nodiscard]] order::Schedule schedule(int64_t global_batch_size) const;

  /// Returns the steps in all of the cursor's epoch, if it had so large ones or followed the ramp.
  [[nodiscard]] int64_t epoch_steps(int64_t global_batch_size) const;

  void set_global_batch_size(int64_t rows);

  /// Takes the hash of the lengths by which rows are grouped, before a step is made.
  void group_by(const std::string& lengths);

  void set_epoch(int64_t epoch);

  /// `content` and `lengths` are the hashes that `saved` must have. Throws CursorError if it is for
  /// other data or another order.
  void restore(const Cursor& saved, const std::string& content, const std::string& lengths);

 private:
  void move_to(int64_t epoch, int64_t position);

  /// Brings all that follows from the epoch and the position up to date.
  void settle(Cursor& cursor) const;
  void follow_ramp(Cursor& cursor) const;
  [[nodiscard]] std::vector<RampStage> steps_of_epoch(int64_t global_batch_size) const;

  Cursor cursor_;
  MixState own_mix_;  ///< As it was before any `restore`.
  std::optional<int64_t> fixed_batch_size_;
  std::vector<RampStage> ramp_;
  bool drop_last_;
  bool repeats_matter_;
  int64_t pass_ = 0;
  bool resuming_ = false;  ///< No batch has been given since `restore`.
  bool resumed_ = false;   ///< This epoch was entered in the middle.
  int64_t restarts_ = 0;   ///< How often this epoch was restarted after one step.
  bool rewound_ = false;
  bool warned_ = false;
  bool warned_of_groups_ = false;
};

}  // namespace headrace::loader
