#include "loader/cursor_tracker.h"

#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "headrace/warning.h"
#include "loader/check_options.h"
#include "loader/saved_cursor.h"
#include "order/mix_cursor.h"
#include "order/ramp.h"

namespace headrace::loader {

CursorTracker::CursorTracker(Cursor start, const LoaderOptions& options, bool repeats_matter)
    : cursor_(std::move(start)),
      own_mix_(cursor_.mix),
      fixed_batch_size_(options.global_batch_size),
      ramp_(options.ramp),
      drop_last_(options.drop_last),
      repeats_matter_(repeats_matter) {}

void CursorTracker::follow_ramp(Cursor& cursor) const {
  if (!ramp_.empty()) cursor.change_global_batch_size(order::ramp_batch_size(ramp_, cursor));
}

void CursorTracker::settle(Cursor& cursor) const {
  if (cursor.position == 0) cursor.extra_steps = 0;
  order::forget_unreachable_places(cursor);
  follow_ramp(cursor);
}

order::Schedule CursorTracker::schedule(int64_t global_batch_size) const {
  const int64_t rows =
      cursor_.global_batch_size > 0 ? cursor_.global_batch_size : global_batch_size;
  return {.rows = cursor_.rows,
          .global_batch_size = rows,
          .lanes = cursor_.length_groups.column.empty() ? cursor_.order.lanes : 1,
          .drop_last = drop_last_,
          .lead = round_up(cursor_.position, rows) - cursor_.position};
}

void CursorTracker::set_global_batch_size(int64_t rows) {
  check_global_batch_size(rows);
  if (!ramp_.empty()) fail<StateError>("this loader's global batch follows its ramp");
  if (cursor_.first_batch_size == 0) cursor_.first_batch_size = cursor_.global_batch_size;
  cursor_.change_global_batch_size(rows);
}

void CursorTracker::group_by(const std::string& lengths) {
  LengthGroups& groups = cursor_.length_groups;
  if (cursor_.position == 0) {
    groups.lengths = lengths;
    groups.steps = steps_of_epoch(cursor_.global_batch_size);
  }
  const int64_t planned =
      std::prev(std::ranges::upper_bound(groups.steps, cursor_.position, {}, &RampStage::position))
          ->global_batch_size;
  if (planned == cursor_.global_batch_size || std::exchange(warned_of_groups_, true)) return;
  warn(fmt::format(
      "group_by_length has grouped this epoch for steps of {} rows, so steps of {} may have much "
      "padding until it ends. A ramp that is given from the epoch's start is grouped as it goes",
      planned, cursor_.global_batch_size));
}

std::vector<RampStage> CursorTracker::steps_of_epoch(int64_t global_batch_size) const {
  return ramp_.empty() ? std::vector<RampStage>{{0, global_batch_size}}
                       : order::ramp_of_epoch(ramp_, cursor_);
}

int64_t CursorTracker::epoch_steps(int64_t global_batch_size) const {
  const std::vector<RampStage> stages = steps_of_epoch(global_batch_size);
  int64_t steps = 0;
  for (size_t i = 0; i < stages.size(); ++i) {
    const int64_t end = i + 1 < stages.size() ? stages[i + 1].position : cursor_.rows;
    steps += order::Schedule{.rows = end - stages[i].position,
                             .global_batch_size = stages[i].global_batch_size,
                             .drop_last = drop_last_}
                 .steps();
  }
  return steps;
}

Cursor CursorTracker::next_start() const {
  Cursor start = cursor_;
  if (!resuming_) start.position = 0;
  settle(start);
  return start;
}

int64_t CursorTracker::begin_pass(int64_t global_batch_size) {
  cursor_.global_batch_size = global_batch_size;
  if (cursor_.position > 0 && !resuming_) {
    const int64_t steps = cursor_.step();
    const bool peek = steps == 1 && ++restarts_ < 3;
    if (!warned_ && (resumed_ || (repeats_matter_ && !peek))) {
      warned_ = true;
      warn(fmt::format(
          "the last pass stopped after step {} of epoch {}, and this one starts that epoch again "
          "from the top, so training would repeat the same batches. After leaving a loop, call "
          "set_epoch({}) to move on, or load_state_dict(state_dict()) to go on where it stopped",
          steps, cursor_.epoch, cursor_.epoch + 1));
    }
    cursor_.position = 0;
    settle(cursor_);
  }
  return ++pass_;
}

void CursorTracker::check_pass(int64_t number) const {
  if (number == pass_) return;
  fail<StateError>(
      "this iterator is out of date: the loader has since begun another pass, changed "
      "its epoch or loaded a state. Iterate anew, or use a second Loader");
}

bool CursorTracker::advance() {
  resuming_ = rewound_ = false;
  cursor_.position += cursor_.global_batch_size;
  if (cursor_.position < cursor_.rows) follow_ramp(cursor_);
  if (cursor_.rows - cursor_.position >= (drop_last_ ? cursor_.global_batch_size : 1)) return false;
  move_to(cursor_.epoch + 1, 0);
  return true;
}

void CursorTracker::move_to(int64_t epoch, int64_t position) {
  cursor_.epoch = epoch;
  cursor_.position = position;
  settle(cursor_);
  resuming_ = resumed_ = position > 0;
  restarts_ = 0;
  ++pass_;
}

void CursorTracker::set_epoch(int64_t epoch) {
  const int64_t most = order::kMaxTurns / (own_mix_.sources.empty() ? 1 : 2 * cursor_.rows);
  if (epoch < 0 || epoch > most) fail<ArgumentError>("there is no epoch {}", epoch);
  if (epoch != cursor_.epoch) move_to(epoch, 0);
  rewound_ = true;
}

void CursorTracker::restore(const Cursor& saved, const std::string& content,
                            const std::string& lengths) {
  Cursor own = cursor_;
  own.mix = own_mix_;
  cursor_ = take_over(saved, std::move(own), content, lengths, fixed_batch_size_);
  move_to(cursor_.epoch, cursor_.position);
}

}  // namespace headrace::loader
