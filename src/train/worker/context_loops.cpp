#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "headrace/interrupt.h"
#include "train/worker/context_state.h"

namespace headrace {

Context::State::OpenPass* Context::State::current() {
  const auto latest = std::ranges::max_element(passes_, {}, &OpenPass::last_batch_at);
  return latest == passes_.end() || latest->last_batch_at == 0 ? nullptr : &*latest;
}

Context::State::OpenPass& Context::State::open_pass(int64_t id) {
  const auto found = std::ranges::find(passes_, id, &OpenPass::id);
  if (found == passes_.end()) fail<StateError>("this pass over the loader has ended");
  return *found;
}

int64_t Context::State::batch_step() {
  // A loop's own batch counts before those that it zips with it, or that its body takes by hand.
  const OpenPass* chosen = nullptr;
  for (const OpenPass& pass : passes_) {
    if (pass.by_hand() || pass.last_batch_at == 0) continue;
    if (chosen == nullptr || pass.loop != chosen->loop) chosen = &pass;
  }
  if (const OpenPass* const pass = chosen != nullptr ? chosen : current()) return pass->step;
  if (!last_batch_step_) fail<StateError>("batch_step needs a batch of ctx.data or ctx.batches");
  return *last_batch_step_;
}

void Context::State::change_scope() {
  reseed_for_scope();
  if (loops_.replaying()) return;
  for (OpenPass& pass : passes_) loops_.carry_over(pass.tracked);
  publish_progress(false);
}

void Context::State::end_epoch(int64_t count) {
  loops_.end_epoch();
  arrive();
  for (OpenPass& pass : passes_) loops_.carry_over(pass.tracked);
  if (epoch() >= count && wished(train::kRedoLastEpoch)) return defer_checkpoint();
  take_snapshot({});
  if (snapshots_ && (redoes_epoch() || epoch() >= count)) snapshots_->materialize();
  if (epoch() < count) pause_if_agreed(train::Arrival{});
}

std::optional<int64_t> Context::State::next_epoch(int64_t count) {
  advance(train::StepEvent::kNextEpoch);
  worker.driver.note_activity();
  epochs_ = count;
  if (!since_timing_) since_timing_.emplace();
  end_left_joins();
  if (loops_.in_epoch()) end_epoch(count);
  const std::optional<int64_t> epoch = loops_.begin_epoch(count);
  if (loops_.replaying() && (!epoch || run_.arrival.at_sync)) undo_replay();
  if (replay_ && !loops_.replaying()) release_held_reports();
  arrive();
  change_scope();
  if (epoch && !loops_.replaying()) early_exit_.note_epoch();
  // An earlier loop has left steps unsaved, and no step of this epoch will take a snapshot.
  if (phase_ == train::StepPhase::kUnsaved && redoes_epoch() && can_snapshot()) {
    take_snapshot({});
    snapshots_->materialize();
  }
  return epoch;
}

void Context::State::leave_epochs() {
  if (attempt_ != train::AttemptPhase::kRunning || !loops_.in_epoch()) return;
  advance(train::StepEvent::kBodyEnd);
  loops_.leave_epochs();
  early_exit_.note_left_epochs();
  if (checkpoint_asked_) defer_checkpoint();
  replay_.reset();
  change_scope();
}

/// Returns whether the new pass lies within a training pass over the same loader.
bool Context::State::prepare_pass(const std::string& name, int64_t loop) {
  if (!streams_.contains(name)) fail<ArgumentError>("the run has no loader called '{}'", name);
  if (!since_timing_) since_timing_.emplace();
  end_left_joins();
  call_off_join(loop, 0);
  early_exit_.note_pass();
  if (snapshots_ && !is_by_hand(loop)) {
    // A validation pass may load other weights, such as a moving average, so the trained ones are
    // copied first.
    const auto other_loop = [&](const OpenPass& other) { return other.loop != loop; };
    if (std::ranges::any_of(passes_, other_loop)) snapshots_->materialize();
    if (phase_ == train::StepPhase::kCommitted) snapshots_->note_validation(run_.version.steps);
  }
  bool nested = false;
  for (OpenPass& other : passes_) {
    if (other.tracked.loader != name) continue;
    other.displaced = true;
    nested = nested || other.tracked.trained;
    if (other.tracked.trained) continue;
    other.fresh = false;
    loops_.set_aside(other.tracked);
  }
  return nested;
}

int64_t Context::State::add_pass(train::LoopTracker::Pass tracked, int64_t loop) {
  OpenPass pass{.id = ++clock_, .loop = loop, .tracked = std::move(tracked)};
  if (pass.tracked.may_go_on) undo_replay();
  if (replay_ && !loops_.replaying()) loose_batch_.logs.clear();
  arrive();
  pass.began_at_step = run_.version.steps;
  const auto zipped = std::ranges::find(passes_, loop, &OpenPass::loop);
  if (zipped != passes_.end() && !pass.by_hand()) {
    pass.generators = zipped->generators;
  } else if (trainable_ != nullptr) {
    pass.generators = trainable_->save_generators();
  }
  if (pass.tracked.kind != train::LoopTracker::Pass::Kind::kSkipped) {
    pass.stream = streams_.at(pass.tracked.loader);
    pass.world_size = pass.stream->begin(pass.tracked.start, enter.rank, active_, enter.threads);
  }
  passes_.push_back(std::move(pass));
  return clock_;
}

int64_t Context::State::begin_pass(const std::string& name, std::optional<int64_t> loop) {
  const int64_t own_loop = loop.value_or(-1 - clock_);
  const bool nested = prepare_pass(name, own_loop);
  const auto resumes_this_loop = [&](const OpenPass& other) {
    return other.loop == own_loop && !other.by_hand() && other.tracked.batches == 1 &&
           other.tracked.start.position > 0;
  };
  if (std::ranges::any_of(passes_, resumes_this_loop)) loops_.rejoin(name);
  return add_pass(nested ? loops_.begin_nested_pass(name) : loops_.begin_pass(name), own_loop);
}

int64_t Context::State::begin_batches(const std::string& name, std::optional<int64_t> steps,
                                      std::optional<int64_t> loop) {
  if (steps && *steps < 0) fail<ArgumentError>("steps must be at least 0, not {}", *steps);
  const int64_t own_loop = loop.value_or(-1 - clock_);
  if (prepare_pass(name, own_loop)) {
    fail<StateError>(
        "batches('{0}') was called while another loop trains on that loader. End that one first, "
        "or use data['{0}'] for an evaluation",
        name);
  }
  return add_pass(loops_.begin_batches(name, steps), own_loop);
}

void Context::State::close_pass(OpenPass& pass) {
  pass.batch.flush_logs(local_logs_);
  if (proposal_ && proposal_->pass == pass.id && !proposal_->trained) {
    snapshots_->drop_shallow();
    proposal_.reset();
  }
  reseed_after(pass);
  passes_.remove_if([id = pass.id](const OpenPass& open) { return open.id == id; });
  announce_weight();
}

void Context::State::end_pass(OpenPass& pass) {
  if (pass.tracked.continuous && pass.stream) loops_.end_batches(pass.tracked, /*unused=*/false);
  if (pass.tracked.trained && snapshots_) {
    early_exit_.note_natural_end();
    // A function that fetches ahead has yet to train on the last batch.
    if (resumes_after(pass) && !pass.fresh) {
      take_snapshot({});
    } else if (can_snapshot() && !redoes_epoch()) {
      flush_logs();
      if (run_.shares_between_steps && enter.world_size > 1) share();
      if (has_unshared()) wish(train::kShareBetweenSteps);
      // A zipped pass is left next, which moves its cursor.
      const bool zipped = std::ranges::count(passes_, pass.loop, &OpenPass::loop) > 1;
      if (checkpoint_asked_ && !pass.by_hand() && !zipped && !pass.fresh) defer_checkpoint();
    }
    // The code after the loop may change the weights.
    snapshots_->materialize();
  }
  end_join(pass);
  close_pass(pass);
}

void Context::State::leave_pass(int64_t id) {
  if (attempt_ != train::AttemptPhase::kRunning ||
      std::ranges::count(passes_, id, &OpenPass::id) == 0) {
    return;
  }
  // An exception leaves a loop just as a break does, so this must not take a snapshot or run a
  // collective.
  OpenPass& pass = open_pass(id);
  const bool trained = pass.tracked.trained;
  const bool unused = trainable_ != nullptr && pass.fresh && !pass.batch.counted &&
                      !pass.batch.corrected && (trained || !pass.by_hand());
  const bool peek = trainable_ != nullptr ? !trained : pass.tracked.batches < 2;
  if (trainable_ != nullptr && !loops_.replaying()) {
    train::LoopTracker::Pass used = pass.tracked;
    if (unused) used.cursor = used.before;
    if (redoes_epoch()) early_exit_.note_natural_end();
    early_exit_.note_left_pass(used, steps_read_at_ == clock_);
  }
  if (pass.tracked.continuous) {
    loops_.end_batches(pass.tracked, unused);
  } else {
    if (peek && counts_as_step(pass)) run_.batches -= pass.tracked.batches;
    loops_.abandon(pass.tracked, peek);
  }
  if (trained) {
    // The snapshot before a batch that was refused leads into a loop that may be over.
    if (unused && !loops_.in_epoch() && phase_ == train::StepPhase::kSaved) {
      snapshots_->drop_shallow();
      advance(train::StepEvent::kStepRefused);
    }
    advance(train::StepEvent::kBodyEnd);
  }
  leave_join(pass);
  if (trained && checkpoint_asked_) defer_checkpoint();
  close_pass(pass);
}

bool Context::State::finished(const OpenPass& pass) const {
  const train::LoopTracker::Pass& tracked = pass.tracked;
  if (!pass.stream) return true;
  return tracked.continuous ? tracked.step_limit && steps() >= *tracked.step_limit
                            : tracked.at_end();
}

bool Context::State::counts_as_step(const OpenPass& pass) const {
  return trainable_ == nullptr && !resume_point.attached &&
         pass.tracked.kind == train::LoopTracker::Pass::Kind::kLive &&
         (pass.tracked.continuous || pass.tracked.loader == counted_loader_);
}

std::optional<Batch> Context::State::fetch(OpenPass& pass) {
  const bool wraps = pass.tracked.at_end();
  if (wraps) pass.tracked.start = pass.tracked.cursor;
  if (std::exchange(pass.displaced, false) || wraps) {
    pass.stream->begin(pass.tracked.cursor, enter.rank, pass.world_size, enter.threads);
    for (OpenPass& other : passes_)
      other.displaced |= &other != &pass && other.stream == pass.stream;
  }
  std::optional<Batch> batch = pass.stream->next();
  worker.driver.note_activity();
  if (!batch && pass.tracked.cursor.position > 0) {
    // The run has resumed with larger steps or a shorter epoch, and `drop_last` leaves out the
    // rest.
    pass.tracked.cursor = pass.stream->cursor();
    if (pass.tracked.continuous) return fetch(pass);
    loops_.record(pass.tracked);
  }
  if (!batch && pass.tracked.continuous) {
    fail<ArgumentError>("the loader '{}' has no batch, so batches would never end",
                        pass.tracked.loader);
  }
  if (batch) take_batch(pass, *batch);
  return batch;
}

void Context::State::take_batch(OpenPass& pass, const Batch& batch) {
  loops_.note_batch(pass.tracked, pass.stream->cursor());
  pass.batch.flush_logs(local_logs_);
  pass.batch = train::BatchWeight::of(batch.rows);
  pass.rows = batch.rows;
  pass.global_rows = batch.global_rows;
  last_batch_step_ = pass.step = batch.step;
  pass.last_batch_at = ++clock_;
  pass.fresh = true;
  for (OpenPass& other : passes_) {
    // A batch that was taken before this loop began is a sample, and no part of its steps.
    const bool earlier = other.by_hand() && !other.tracked.trained && other.last_batch_at < pass.id;
    other.fresh &= pass.by_hand() || !earlier;
  }
  send_timing(/*last=*/false);
  if (trainable_ == nullptr) {
    if (!counted_loader_)
      counted_loader_ = streams_.contains("train") ? "train" : pass.tracked.loader;
    if (counts_as_step(pass)) ++run_.batches;
    return publish_progress(true);
  }
  announce_weight();
  discards_ = 0;
  reseed_for_batch(pass);
  // A failure after a pass that ends at no snapshot runs its last step again.
  const bool last = pass.tracked.continuous ? pass.tracked.step_limit == run_.version.steps + 1
                                            : pass.tracked.at_end() && !pass.by_hand();
  if (last && pass.tracked.trained && !resumes_after(pass)) snapshots_->materialize();
}

/// Runs between one batch's loop body and the next batch. This is where a step's snapshot is taken,
/// and where the ranks pause.
void Context::State::between_batches(OpenPass& pass) {
  const bool step_ended = pass.tracked.trained && phase_ == train::StepPhase::kCommitted;
  if (step_ended) {
    for (OpenPass& other : passes_) other.fresh = false;
  }
  if (pass.tracked.trained) advance(train::StepEvent::kNextBatch);
  if (finished(pass)) return;
  if (step_ended) end_step(arrival_at(pass));
  end_join(pass);
  if (pass.tracked.batches == 0) propose_snapshot(pass);
  if (pass.tracked.trained && phase_ == train::StepPhase::kSaved && !redoes_epoch() &&
      std::ranges::none_of(passes_, &OpenPass::fresh)) {
    pause_if_agreed(arrival_at(pass));
  }
  // After a step, the function first gets to see the batch, as it may refuse it.
  if (!step_ended) worker.driver.check(enter.generation);
}

std::optional<Batch> Context::State::next(int64_t id) {
  OpenPass& pass = open_pass(id);
  const InterruptScope scope([this] { worker.driver.check(enter.generation); });
  end_left_joins();
  call_off_join(pass.loop, pass.id);
  for (between_batches(pass); !finished(pass); between_batches(pass)) {
    const OpenPass* const previous = current();
    std::optional<Batch> batch = fetch(pass);
    if (!batch) break;
    if (!begin_join(pass, previous)) return batch;
    const JoinOutcome outcome = join_without_rows(pass);
    if (outcome == JoinOutcome::kRunTheBody) return batch;
    if (outcome == JoinOutcome::kNextBatch && !finished(pass)) continue;
    const bool unwinds = outcome == JoinOutcome::kReturned && pass.by_hand();
    close_pass(pass);
    if (!unwinds) return std::nullopt;
    attempt_ = train::AttemptPhase::kPeersReturned;
    throw Regroup();
  }
  end_pass(pass);
  return std::nullopt;
}

}  // namespace headrace
