#include "loader/cursor_tracker.h"

#include "core/fail.h"
#include "headrace/warning.h"

namespace headrace::loader {
namespace {

template <typename T>
void require_same(std::string_view option, const T& saved, const T& own) {
  if (saved == own) return;
  fail<CursorError>(
      "the cursor stands for another order: it was saved with {0}={1}, but this "
      "loader has {0}={2}; pass {0}={1} to resume",
      option, saved, own);
}

}  // namespace

CursorTracker::CursorTracker(Cursor start, bool repeats_matter)
    : cursor_(std::move(start)), repeats_matter_(repeats_matter) {}

Cursor CursorTracker::next_start() const {
  Cursor start = cursor_;
  if (!resuming_) start.position = 0;
  return start;
}

int64_t CursorTracker::begin_pass(int64_t global_batch_size) {
  cursor_.global_batch_size = global_batch_size;
  if (cursor_.position > 0 && !resuming_) {
    const int64_t steps = cursor_.position / global_batch_size;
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
  }
  return ++pass_;
}

void CursorTracker::check_pass(int64_t number) const {
  if (number == pass_) return;
  fail<StateError>(
      "this iterator is out of date: the loader has since begun another pass, changed "
      "its epoch or loaded a state. Iterate anew, or use a second Loader");
}

bool CursorTracker::advance(const order::Schedule& schedule) {
  resuming_ = rewound_ = false;
  const int64_t next_step = (cursor_.position / schedule.global_batch_size) + 1;
  if (next_step >= schedule.steps()) {
    move_to(cursor_.epoch + 1, 0);
    return true;
  }
  cursor_.position += schedule.global_batch_size;
  return false;
}

void CursorTracker::move_to(int64_t epoch, int64_t position) {
  cursor_.epoch = epoch;
  cursor_.position = position;
  resuming_ = resumed_ = position > 0;
  restarts_ = 0;
  ++pass_;
}

void CursorTracker::set_epoch(int64_t epoch) {
  if (epoch < 0 || epoch > int64_t{1} << 61) fail<ArgumentError>("there is no epoch {}", epoch);
  if (epoch != cursor_.epoch) move_to(epoch, 0);
  rewound_ = true;
}

void CursorTracker::restore(const Cursor& saved, const std::string& content,
                            std::optional<int64_t> global_batch_size) {
  if (saved.rows != cursor_.rows) {
    fail<CursorError>(
        "the cursor is from other data: that had {} rows, and this dataset has {}. "
        "Resume on the same files, or start afresh with set_epoch({})",
        saved.rows, cursor_.rows, saved.epoch);
  }
  if (saved.fingerprint != cursor_.fingerprint) {
    fail<CursorError>(
        "the cursor is from other data: the files' names, sizes or row counts do not "
        "match its fingerprint. Resume on the same files, or start afresh with "
        "set_epoch({})",
        saved.epoch);
  }
  if (saved.content != content) {
    fail<CursorError>(
        "the cursor is from other data: the arrays have the same shapes, but other values. Resume "
        "on the same arrays, and seed whatever makes them; or start afresh with set_epoch({}). "
        "The values are hashed once, at a dataset's first cursor, so later changes in place are "
        "not "
        "seen. To load the state anyway, remove its key 'content'",
        saved.epoch);
  }
  const auto quoted = [](Shuffle shuffle) { return fmt::format("'{}'", name_of(shuffle)); };
  require_same("shuffle", quoted(saved.order.shuffle), quoted(cursor_.order.shuffle));
  require_same("seed", saved.order.seed, cursor_.order.seed);
  require_same("lanes", saved.order.lanes, cursor_.order.lanes);
  require_same("window_rows", saved.order.window_rows, cursor_.order.window_rows);
  if (global_batch_size && saved.position > 0) {
    require_same("global_batch_size", saved.global_batch_size, *global_batch_size);
  }
  if (!global_batch_size && saved.global_batch_size > 0) {
    cursor_.global_batch_size = saved.global_batch_size;
  }
  move_to(saved.epoch, saved.position);
}

}  // namespace headrace::loader
