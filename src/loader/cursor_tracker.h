#pragma once

#include <cstdint>
#include <optional>

#include "headrace/cursor.h"
#include "order/schedule.h"

namespace headrace::loader {

/// A loader's cursor, and the rules by which passes move it.
class CursorTracker {
 public:
  /// `repeats_matter` says whether starting an epoch again gives rows that a new epoch would not.
  CursorTracker(Cursor start, bool repeats_matter);

  [[nodiscard]] const Cursor& cursor() const { return cursor_; }

  /// Where a new pass would start.
  [[nodiscard]] Cursor next_start() const;

  /// What to save: the cursor, unless `set_epoch` has since said that the epoch starts anew.
  [[nodiscard]] Cursor saved() const { return rewound_ ? next_start() : cursor_; }

  /// Returns the pass's number. Goes back to the top, unless a restored cursor is still unused.
  int64_t begin_pass(int64_t global_batch_size);

  /// Throws StateError unless this is the latest pass, and the cursor is where it left it.
  void check_pass(int64_t number) const;

  /// Moves past one step, and tells whether that ended the epoch.
  bool advance(const order::Schedule& schedule);

  void set_epoch(int64_t epoch);

  /// `global_batch_size` is one that the user has fixed. Throws CursorError.
  void restore(const Cursor& saved, std::optional<int64_t> global_batch_size);

 private:
  void move_to(int64_t epoch, int64_t position);

  Cursor cursor_;
  bool repeats_matter_;
  int64_t pass_ = 0;
  bool resuming_ = false;  ///< No batch has been given since `restore`.
  bool resumed_ = false;   ///< This epoch was entered in the middle.
  int64_t restarts_ = 0;   ///< Of this epoch.
  bool rewound_ = false;
  bool warned_ = false;
};

}  // namespace headrace::loader
