#include "train/worker/loop_tracker.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace headrace::train {
namespace {

void finish_epoch(RunState& state, int64_t scope) {
  ++state.loops.at(scope / 2).done;
  for (auto& [name, progress] : state.loaders) progress.trained.erase(scope);
}

void record_in(RunState& state, int64_t scope, const LoopTracker::Pass& pass) {
  TrainedPasses& passes =
      state.loaders.at(pass.loader).trained.try_emplace(scope, pass.number).first->second;
  passes.open = pass.continuous || !pass.at_end();
  passes.end = pass.number + (passes.open ? 0 : 1);
  if (pass.step_limit) passes.left_early.erase(*pass.step_limit);
}

}  // namespace

LoopTracker::LoopTracker(RunState& state) : state_(state) {
  enter_scope(0);
}

/// Whether the recorded point is in this scope, right before a batch or an update.
bool LoopTracker::awaits_a_step() const {
  return state_.arrival.at_sync || std::ranges::any_of(state_.loaders, [this](const auto& entry) {
           const auto passes = entry.second.trained.find(scope_);
           return passes != entry.second.trained.end() && passes->second.open;
         });
}

bool LoopTracker::awaits_a_pass() const {
  return awaits_a_step() || std::ranges::any_of(state_.loaders, [this](const auto& entry) {
           const auto& [name, progress] = entry;
           const auto passes = progress.trained.find(scope_);
           const auto begun = begun_.find(name);
           return passes != progress.trained.end() &&
                  (begun == begun_.end() ? 0 : begun->second) < passes->second.end;
         });
}

void LoopTracker::end_replay() {
  if (!replaying_) return;
  replaying_ = false;
  state_.arrival = {};
  if (std::exchange(state_.scope, scope_) != scope_) state_.early_reports = 0;
  for (auto& [name, progress] : state_.loaders) {
    progress.trained.erase(progress.trained.upper_bound(scope_), progress.trained.end());
  }
}

void LoopTracker::enter_scope(int64_t scope) {
  scope_ = scope;
  begun_.clear();
  if (scope > state_.scope || (scope == state_.scope && !awaits_a_pass())) end_replay();
  if (!replaying_ && std::exchange(state_.scope, scope) != scope) state_.early_reports = 0;
  repeated_reports_ = 0;
  steps_before_scope_ = scope == 0 ? 0 : state_.version.steps;
}

LoopTracker::Repeat LoopTracker::repeats() const {
  if (!replaying_) return Repeat::kNo;
  if (in_epoch() || scope_ != state_.scope || repeated_reports_ < state_.early_reports) {
    return Repeat::kYes;
  }
  const bool passed_one = std::ranges::any_of(begun_, [this](const auto& entry) {
    const auto& trained = state_.loaders.at(entry.first).trained;
    return trained.contains(scope_) && entry.second > trained.at(scope_).first;
  });
  if (passed_one) return Repeat::kYes;
  // A loop such as `while steps < n` may already be over, and then does not begin its passes again.
  return awaits_a_step() ? Repeat::kIfItArrives : Repeat::kNo;
}

LoopTracker::Repeat LoopTracker::note_report() {
  if (const Repeat repeat = repeats(); repeat != Repeat::kNo) {
    ++repeated_reports_;
    return repeat;
  }
  end_replay();
  const auto trained = [this](const auto& entry) { return entry.second.trained.contains(scope_); };
  if (state_.version.steps == steps_before_scope_ &&
      std::ranges::none_of(state_.loaders, trained)) {
    ++state_.early_reports;
  }
  return Repeat::kNo;
}

void LoopTracker::reopen(const Continuation& from) {
  state_.scope = from.scope;
  state_.loops = from.loops;
  for (const auto& [name, progress] : from.loaders) state_.loaders[name] = progress;
  state_.early_reports = std::numeric_limits<int32_t>::max();
}

int64_t LoopTracker::epoch() const {
  const int64_t loop = std::max<int64_t>(scope_ - 1, 0) / 2;
  return loop < std::ssize(state_.loops) ? state_.loops[loop].done : 0;
}

void LoopTracker::end_epoch() {
  end_replay();
  finish_epoch(state_, scope_);
  begun_.clear();
}

std::optional<int64_t> LoopTracker::begin_epoch(int64_t count) {
  if (!in_epoch()) enter_scope(scope_ + 1);
  if (std::ssize(state_.loops) <= scope_ / 2) state_.loops.resize((scope_ / 2) + 1);
  const EpochLoop loop = state_.loops[scope_ / 2];
  if (loop.left || loop.done >= count) {
    enter_scope(scope_ + 1);
    return std::nullopt;
  }
  // A finished run that is given more epochs continues from here.
  if (scope_ != state_.scope) end_replay();
  return loop.done;
}

void LoopTracker::leave_epochs() {
  if (!in_epoch()) return;
  end_epoch();
  state_.loops[scope_ / 2].left = true;
  enter_scope(scope_ + 1);
}

LoopTracker::Pass LoopTracker::number_pass(const std::string& loader) {
  const LoaderProgress& progress = state_.loaders.at(loader);
  const auto found = progress.trained.find(scope_);
  const bool known = found != progress.trained.end();
  const TrainedPasses passes = known ? found->second : TrainedPasses{};
  // A loader that is zipped with a skipped pass was not asked on the way back.
  const bool rejoins = std::exchange(rejoined_, std::nullopt) == loader && !passes.open;
  if (!replaying_) begun_[loader] = std::max(begun_[loader], passes.end - (rejoins ? 1 : 0));
  Pass pass{.loader = loader, .number = begun_[loader]++, .start = progress.cursor};
  const bool here = scope_ == state_.scope;
  if (pass.number >= passes.first && pass.number < passes.end) {
    pass.kind = Pass::Kind::kSkipped;
    if (here && !awaits_a_pass()) end_replay();
  } else if (pass.number < passes.first || (replaying_ && !(known && here))) {
    pass.kind = Pass::Kind::kReplayed;
    pass.may_go_on = known && pass.number >= passes.end;
  } else {
    pass.trained = pass.recorded = passes.open && pass.number == passes.end;
    end_replay();
  }
  return pass;
}

LoopTracker::Pass LoopTracker::begin_pass(const std::string& loader) {
  Pass pass = number_pass(loader);
  if (pass.kind != Pass::Kind::kSkipped && state_.loaders.at(loader).continuous) {
    // A pass gives every row, so it cannot start where `begin_batches` has stopped. It is probably
    // an evaluation, which must not move the cursor.
    pass.kind = Pass::Kind::kReplayed;
    pass.start.epoch += pass.start.position > 0 ? 1 : 0;
  }
  if (pass.kind == Pass::Kind::kReplayed) pass.start.position = 0;
  pass.cursor = pass.start;
  return pass;
}

/// Whether an earlier attempt has left this loop before its limit. If the function then returned
/// without a further step, it may only have run out of time, and so it goes on.
bool LoopTracker::stays_left(const std::string& loader, int64_t step_limit) {
  const auto& trained = state_.loaders.at(loader).trained;
  const auto passes = trained.find(scope_);
  if (!replaying_ || passes == trained.end() || begun_[loader] >= passes->second.end) return false;
  const auto left = passes->second.left_early.find(step_limit);
  return left != passes->second.left_early.end() &&
         (state_.scope != RunState::kReturned || left->second < state_.version.steps);
}

LoopTracker::Pass LoopTracker::begin_batches(const std::string& loader,
                                             std::optional<int64_t> step_limit) {
  const Arrival recorded = state_.arrival;
  const auto& trained = state_.loaders.at(loader).trained;
  const auto passes = trained.find(scope_);
  const bool left_early = step_limit && stays_left(loader, *step_limit);
  // Any other limit that is not reached shows that there is work left, whatever the pass's number.
  // The exception is a recovery, in which a limit such as `steps + 100` comes out differently.
  if (!left_early && step_limit > state_.version.steps && passes != trained.end() &&
      (!recorded.same_driver || recorded.step_limit == step_limit)) {
    begun_[loader] = std::max(begun_[loader], passes->second.end);
  }
  Pass pass;
  if (left_early || (step_limit && *step_limit <= state_.version.steps)) {
    pass = {.loader = loader, .kind = Pass::Kind::kSkipped, .number = begun_[loader]++};
    if (scope_ == state_.scope && !awaits_a_pass()) end_replay();
  } else {
    if (step_limit && state_.scope == RunState::kReturned) end_replay();
    pass = number_pass(loader);
  }
  pass.continuous = true;
  pass.step_limit = pass.trained && recorded.step_limit ? recorded.step_limit : step_limit;
  pass.cursor = pass.start;
  return pass;
}

LoopTracker::Pass LoopTracker::begin_nested_pass(const std::string& loader) {
  Cursor start = state_.loaders.at(loader).cursor;
  start.position = 0;
  return {loader, Pass::Kind::kReplayed, begun_[loader], start, start};
}

void LoopTracker::set_aside(Pass& pass) {
  if (pass.kind != Pass::Kind::kLive) return;
  state_.loaders.at(pass.loader).cursor = pass.start;
  pass.kind = Pass::Kind::kReplayed;
}

void LoopTracker::record(const Pass& pass) {
  if (pass.kind != Pass::Kind::kLive) return;
  LoaderProgress& progress = state_.loaders.at(pass.loader);
  progress.cursor = pass.cursor;
  progress.continuous = pass.continuous;
  if (pass.recorded) record_in(state_, scope_, pass);
}

void LoopTracker::note_batch(Pass& pass, const Cursor& cursor) {
  pass.before = std::exchange(pass.cursor, cursor);
  ++pass.batches;
  record(pass);
}

void LoopTracker::note_training(Pass& pass) {
  if (pass.recorded) return;
  end_replay();
  pass.kind = Pass::Kind::kLive;
  pass.trained = pass.recorded = true;
  begun_[pass.loader] = std::max(begun_[pass.loader], pass.number + 1);
  record(pass);
}

void LoopTracker::abandon(Pass& pass, bool peek) {
  if (peek) {
    pass.cursor = pass.start;
  } else {
    pass.cursor.epoch = pass.start.epoch + 1;
    pass.cursor.position = 0;
  }
  record(pass);
}

void LoopTracker::end_batches(Pass& pass, bool unused) {
  if (unused) pass.cursor = pass.before;
  record(pass);
  if (!pass.recorded) return;
  TrainedPasses& passes = state_.loaders.at(pass.loader).trained.at(scope_);
  passes.end = pass.number + 1;
  passes.open = false;
  if (pass.step_limit > state_.version.steps) {
    passes.left_early[*pass.step_limit] = state_.version.steps;
  }
}

RunState LoopTracker::state_before(const Pass& pass) const {
  RunState state = state_;
  LoaderProgress& progress = state.loaders.at(pass.loader);
  progress.cursor = pass.cursor;
  progress.continuous = pass.continuous;
  record_in(state, scope_, pass);
  return state;
}

void LoopTracker::carry_over(Pass& pass) {
  pass.number = 0;
  if (!pass.trained) return;
  for (auto& [scope, passes] : state_.loaders.at(pass.loader).trained) passes.open = false;
  pass.recorded = false;
  begun_[pass.loader] = 1;
}

RunState LoopTracker::user_checkpoint_state(const Pass* open) const {
  RunState state = state_;
  if (in_epoch() && open != nullptr) record_in(state, scope_, *open);
  if (in_epoch() && open == nullptr) finish_epoch(state, scope_);
  // Outside a loop over epochs, the function must resume by itself from the files that it saved.
  if (!in_epoch()) state.scope = 0;
  return state;
}

}  // namespace headrace::train
