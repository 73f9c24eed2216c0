#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "core/random.h"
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

void Context::State::change_scope() {
  for (OpenPass& pass : passes_) loops_.carry_over(pass.tracked);
  after_step_ = false;
  publish_progress(false);
}

std::optional<int64_t> Context::State::next_epoch(int64_t count) {
  if (updating_) fail<StateError>("an epoch ended between sync_gradients and commit");
  worker.driver.note_activity();
  epochs_ = count;
  if (!since_timing_) since_timing_.emplace();
  if (pending_end_join_) prepare_collective();
  if (loops_.in_epoch()) {
    loops_.end_epoch();
    change_scope();
    if (snapshots_) snapshots_->drop_prepared();
    take_snapshot();
    if (epoch() < count) pause_if_agreed();
  }
  const std::optional<int64_t> epoch = loops_.begin_epoch(count);
  if (!loops_.replaying()) change_scope();
  if (!epoch || !loops_.replaying()) undo_replay();
  return epoch;
}

void Context::State::leave_epochs() {
  if (!communicator_ || unwinding_) return;
  loops_.leave_epochs();
  change_scope();
  if (snapshots_) snapshots_->drop_prepared();
}

void Context::State::undo_replay() {
  if (!undo_replay_) return;
  trainable_->load(*worker.last_snapshot->attached);
  undo_replay_ = loops_.replaying();
}

void Context::State::broadcast_buffers() {
  if (!std::exchange(buffers_diverged_, false) || enter.world_size == 1) return;
  const auto all = all_gather(
      {train::CollectiveKind::kBuffers, enter.rank == 0 ? trainable_->save_buffers() : ""});
  if (enter.rank != 0 && !all[0].body.empty()) trainable_->load_buffers(all[0].body);
}

int64_t Context::State::begin_pass(const std::string& name) {
  if (!streams_.contains(name)) fail<ArgumentError>("the run has no loader called '{}'", name);
  std::shared_ptr<BatchStream> stream = streams_.at(name);
  if (!since_timing_) since_timing_.emplace();
  // A validation pass may load other weights, such as a moving average, so the trained ones are
  // copied first.
  const bool interlude = snapshot_due_ || !passes_.empty();
  prepare_collective();
  if (snapshots_ && interlude) snapshots_->materialize();
  if (!updating_) broadcast_buffers();
  bool nested = false;
  for (OpenPass& other : passes_) {
    if (other.tracked.loader != name) continue;
    other.displaced = true;
    nested = nested || other.tracked.trained;
    if (other.tracked.trained) continue;
    other.fresh = false;
    loops_.set_aside(other.tracked);
  }
  OpenPass pass{.id = ++clock_,
                .tracked = nested ? loops_.begin_nested_pass(name) : loops_.begin_pass(name)};
  if (!loops_.replaying()) undo_replay();
  if (pass.tracked.kind != train::LoopTracker::Pass::Kind::kSkipped) {
    pass.world_size = stream->begin(pass.tracked.start, enter.rank, active_, enter.threads);
    pass.stream = std::move(stream);
  }
  passes_.push_back(std::move(pass));
  return clock_;
}

void Context::State::close_pass(OpenPass& pass) {
  if (pass.tracked.trained) after_step_ = false;
  passes_.remove_if([id = pass.id](const OpenPass& open) { return open.id == id; });
  if (const OpenPass* const outer = current(); outer != nullptr && trainable_ != nullptr) {
    trainable_->weigh(outer->rows);
  }
}

/// The snapshot at the end of a training pass is materialised, because the rest of the epoch may
/// change the weights.
void Context::State::end_pass(OpenPass& pass) {
  if (pass.tracked.trained && can_snapshot() && !zipped(pass)) {
    take_snapshot();
    snapshots_->materialize();
  }
  end_join(pass);
  const bool trained = pass.tracked.trained;
  close_pass(pass);
  if (trained) broadcast_buffers();
}

void Context::State::leave_pass(int64_t id) {
  if (!communicator_ || unwinding_ || std::ranges::count(passes_, id, &OpenPass::id) == 0) return;
  // An exception leaves a loop just as a break does, so this must not take a snapshot or run a
  // collective.
  OpenPass& pass = open_pass(id);
  const bool peek = trainable_ != nullptr ? !pass.tracked.trained : pass.tracked.batches < 2;
  loops_.abandon(pass.tracked, peek);
  if (pass.active_before) pending_end_join_ = {*pass.active_before, pass.tracked.trained};
  if (snapshot_due_ && can_snapshot() && !peek) snapshots_->prepare();
  close_pass(pass);
}

/// Whether another training pass has given a batch that is not committed yet, as when the function
/// zips two loaders.
bool Context::State::zipped(const OpenPass& pass) const {
  return std::ranges::any_of(passes_, [&](const OpenPass& other) {
    return other.id != pass.id && other.fresh && other.tracked.trained;
  });
}

bool Context::State::begin_join(OpenPass& pass, const Batch& batch, bool interleaved) {
  if (trainable_ == nullptr || interleaved || batch.global_rows >= pass.world_size) return false;
  pass.active_before = std::exchange(active_, batch.global_rows);
  return enter.rank >= active_;
}

/// Runs between one batch's loop body and the next batch. This is where a step's snapshot is taken,
/// and where the ranks pause.
void Context::State::between_batches(OpenPass& pass, bool joined) {
  const bool step_ended = pass.tracked.trained && (after_step_ || joined) && !zipped(pass);
  if (step_ended && std::exchange(after_step_, false)) take_snapshot();
  snapshot_if_due();
  end_join(pass);
  if (step_ended) pause_if_agreed();
  worker.driver.check(enter.generation);
}

std::optional<Batch> Context::State::fetch(OpenPass& pass) {
  if (std::exchange(pass.displaced, false)) {
    pass.stream->begin(pass.tracked.cursor, enter.rank, pass.world_size, enter.threads);
    for (OpenPass& other : passes_)
      other.displaced |= &other != &pass && other.stream == pass.stream;
  }
  std::optional<Batch> batch = pass.stream->next();
  worker.driver.note_activity();
  if (!batch) return batch;
  const Cursor before = pass.tracked.cursor;
  loops_.note_batch(pass.tracked, pass.stream->cursor());
  pass.rows = batch->rows;
  pass.global_rows = batch->global_rows;
  pass.last_batch_at = ++clock_;
  pass.fresh = true;
  pass.counted = false;
  send_timing(/*last=*/false);
  if (trainable_ == nullptr) {
    publish_progress(true);
    return batch;
  }
  trainable_->weigh(pass.rows);
  discarded_ = false;
  trainable_->reseed(make_key(run_.seed, before.epoch, before.position, before.rows, enter.rank));
  return batch;
}

std::optional<Batch> Context::State::next(int64_t id) {
  OpenPass& pass = open_pass(id);
  if (updating_ && pass.tracked.trained) {
    fail<StateError>("a batch was asked for between sync_gradients and commit");
  }
  const InterruptScope scope([this] { worker.driver.check(enter.generation); });
  if (pending_end_join_) prepare_collective();
  for (bool joined = false; pass.stream && !pass.tracked.at_end(); joined = true) {
    between_batches(pass, joined);
    // With interleaved loaders every rank runs the loop body, or it would miss its rows of the
    // other loader.
    const bool interleaved = pass.last_batch_at != 0 && current() != &pass;
    std::optional<Batch> batch = fetch(pass);
    if (!batch) break;
    if (!begin_join(pass, *batch, interleaved)) return batch;
    if (join_without_rows(pass)) {
      close_pass(pass);
      return std::nullopt;
    }
  }
  end_pass(pass);
  return std::nullopt;
}

}  // namespace headrace
