#include <algorithm>
#include <utility>

#include "train/worker/context_state.h"

// Decides at which places the run can resume, and brings a new attempt back to such a place.
namespace headrace {

bool Context::State::can_snapshot() const {
  return snapshots_ && !train::in_step(phase_) && !loops_.replaying() && !reopened_;
}

bool Context::State::redoes_epoch() const {
  return wished(train::kRedoEpochs) && loops_.in_epoch();
}

/// Whether the function comes back to the code after `pass` even if it skips the pass. Outside an
/// epoch it may not, since `while steps < n` would end first.
bool Context::State::resumes_after(const OpenPass& pass) const {
  const auto trained_too = [&](const OpenPass& other) {
    return other.id != pass.id && other.tracked.trained;
  };
  return loops_.in_epoch() && !pass.tracked.continuous && !pass.by_hand() && !redoes_epoch() &&
         !wished(train::kRedoLastStep) && std::ranges::none_of(passes_, trained_too);
}

train::Arrival Context::State::arrival_at(const OpenPass& pass) const {
  train::Arrival arrival{
      .by_hand = pass.by_hand(), .same_driver = true, .step_limit = pass.tracked.step_limit};
  for (const OpenPass& other : passes_) {
    if (!arrival.step_limit) arrival.step_limit = other.tracked.step_limit;
  }
  return arrival;
}

/// Whether this rank holds something that a snapshot needs and the other ranks lack.
bool Context::State::has_unshared() {
  if (enter.world_size == 1 && !local_logs_.empty()) {
    read_step_logs();
    train::merge(run_.logged, local_logs_.take());
  }
  return enter.world_size > 1 && (!local_logs_.empty() || trainable_->buffers_changed());
}

void Context::State::share() {
  all_gather_with_buffers({train::CollectiveKind::kShare});
}

void Context::State::share_if_needed() {
  if (enter.world_size > 1 && (run_.shares_between_steps || checkpoint_asked_)) share();
}

void Context::State::take_snapshot(const train::Arrival& arrival) {
  if (!can_snapshot()) return;
  if (!arrival.at_sync) flush_logs();
  share_if_needed();
  advance(train::StepEvent::kSnapshot);
  ++run_.version.snapshots;
  checkpoint_asked_ = false;
  proposal_.reset();
  if (has_unshared()) {
    // This rank does without the snapshot. From the next one on, all ranks share first.
    wish(train::kShareBetweenSteps);
    return snapshots_->skip();
  }
  train::RunState state = run_;
  state.arrival = arrival;
  state.arrival.same_driver = true;
  snapshots_->take(std::move(state), [this] {
    read_step_logs();
    return run_.logged;
  });
}

/// Takes the snapshot between a step's loop body and the next step.
void Context::State::end_step(const train::Arrival& arrival) {
  if (redoes_epoch() && checkpoint_asked_) {
    wishes_ &= ~train::kRedoEpochs;
    warn(
        "a report asks for a checkpoint in the middle of an epoch, whose steps come from an "
        "iterator that Headrace cannot restore, such as a DataLoader or an islice. A recovery "
        "would repeat batches. Use ctx.batches, start the iterator from ctx.steps, or pass "
        "checkpoint=False");
  }
  if (!redoes_epoch()) return take_snapshot(arrival);
  if (enter.world_size > 1) {
    // Finding this out only at the epoch's end would cost the epoch its one snapshot.
    if (!arrival.at_sync) flush_logs();
    if (has_unshared()) wish(train::kShareBetweenSteps);
  }
  if (enter.rank == 0 && snapshots_->take_overdue()) {
    warn(
        "this epoch takes longer than checkpoint_interval, but its steps come from an iterator "
        "that Headrace cannot restore, such as a DataLoader or an islice. So no checkpoint is "
        "written before its end, and a failure or a stop repeats all of it. Use an hr.Loader in "
        "data=, or start the iterator from ctx.steps");
  }
}

/// A pass that has given no batch yet may be a validation, to which the function would not come
/// back. So its snapshot counts only once the pass is trained on. Perhaps only some ranks run such
/// a pass, so this has no collective.
void Context::State::propose_snapshot(const OpenPass& pass) {
  const bool first_in_step = std::ranges::none_of(passes_, &OpenPass::fresh);
  if (phase_ != train::StepPhase::kUnsaved || !first_in_step || !can_snapshot() || redoes_epoch()) {
    return;
  }
  flush_logs();
  proposal_ = {pass.id};
  if (has_unshared()) return snapshots_->drop_shallow();
  read_step_logs();
  train::RunState state = loops_.state_before(pass.tracked);
  state.arrival = arrival_at(pass);
  snapshots_->propose(std::move(state));
  if (snapshots_->writes_next() || communicator().pausing()) snapshots_->materialize();
}

/// Keeps the weights as they were reported, where the run cannot resume and the code that follows
/// may change them.
void Context::State::defer_checkpoint() {
  if (!can_snapshot()) return;
  ++run_.version.snapshots;
  checkpoint_asked_ = false;
  if (snapshots_->behind(run_.version.steps) && !wished(train::kRedoEpochs)) {
    warn(
        "the run has no place to resume from between its reports, so a failure may repeat all "
        "steps. Its loops end after one step, and it logs or changes buffers between them. Do that "
        "within the loop's body");
  }
  read_step_logs();
  snapshots_->defer_checkpoint(run_);
}

/// Leaves the function if the driver has asked for that. With an `arrival`, it first takes a
/// snapshot that all ranks have.
void Context::State::pause_if_agreed(const std::optional<train::Arrival>& arrival) {
  if (!communicator().pausing() || active_ != enter.world_size || !snapshots_) return;
  if (arrival && !can_snapshot()) return;
  if (arrival) {
    if (!arrival->at_sync) flush_logs();
    share();
    take_snapshot(*arrival);
  }
  throw Regroup();
}

void Context::State::undo_replay() {
  if (replay_ && replay_->undo) trainable_->load_state(worker.last_snapshot->attached->buffers);
}

/// Call this where the function may have come back to the recorded point.
void Context::State::arrive() {
  if (!replay_ || loops_.replaying()) return;
  undo_replay();
  if (!replay_->held_reports.empty()) run_.logged = resume_point.state.logged;
  for (OpenPass& pass : passes_) pass.batch.logs.clear();
  local_logs_.clear();
  replay_.reset();
}

}  // namespace headrace
