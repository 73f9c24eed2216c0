#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "core/random.h"
#include "headrace/interrupt.h"
#include "train/worker/context_state.h"

namespace headrace {

Context::State::OpenPass* Context::State::current() {
  const auto latest = std::ranges::max_element(passes_, {}, &OpenPass::turn);
  return latest == passes_.end() || latest->turn == 0 ? nullptr : &*latest;
}

Context::State::OpenPass& Context::State::open_pass(int64_t id) {
  const auto found = std::ranges::find(passes_, id, &OpenPass::id);
  if (found == passes_.end()) fail<StateError>("this pass over the loader has ended");
  return *found;
}

void Context::State::change_scope() {
  for (OpenPass& pass : passes_) itinerary_.carry_over(pass.route);
  after_step_ = false;
  publish_progress(false);
}

std::optional<int64_t> Context::State::next_epoch(int64_t count) {
  if (updating_) fail<StateError>("an epoch ended between sync_gradients and commit");
  workplace.link.note_activity();
  epochs_ = count;
  if (!since_account_) since_account_.emplace();
  if (owed_release_) settle();
  if (itinerary_.in_epoch()) {
    itinerary_.end_epoch();
    change_scope();
    if (keeper_) keeper_->forget_preparation();
    mark();
    if (epoch() < count) pause_if_agreed();
  }
  const std::optional<int64_t> epoch = itinerary_.begin_epoch(count);
  if (!itinerary_.behind()) change_scope();
  if (!epoch || !itinerary_.behind()) undo_replay();
  return epoch;
}

void Context::State::leave_epochs() {
  if (!team_ || unwinding_) return;
  itinerary_.leave_epochs();
  change_scope();
  if (keeper_) keeper_->forget_preparation();
}

void Context::State::undo_replay() {
  if (!replaying_) return;
  trainable_->load(*workplace.held->attached);
  replaying_ = itinerary_.behind();
}

void Context::State::share_buffers() {
  if (!std::exchange(buffers_apart_, false) || enter.world_size == 1) return;
  const auto all =
      meet({train::CollectiveKind::kBuffers, enter.rank == 0 ? trainable_->save_buffers() : ""});
  if (enter.rank != 0 && !all[0].body.empty()) trainable_->load_buffers(all[0].body);
}

void Context::State::use(const std::string& name, std::shared_ptr<BatchStream> stream) {
  stream->set_hosts({workplace.token + name, enter.agents, enter.agents_ranks});
  if (!run_.loaders.contains(name)) run_.loaders[name].cursor = stream->first(enter.world_size);
  try {
    stream->begin(run_.loaders[name].cursor, enter.rank, enter.world_size, enter.threads);
  } catch (const CursorError& error) {
    fail<CursorError>(
        "the run cannot go on with loader '{}', so pass another storage to start "
        "afresh: {}",
        name, error.what());
  }
  streams_[name] = std::move(stream);
}

int64_t Context::State::begin_pass(const std::string& name) {
  if (!streams_.contains(name)) fail<ArgumentError>("the run has no loader called '{}'", name);
  std::shared_ptr<BatchStream> stream = streams_.at(name);
  if (!since_account_) since_account_.emplace();
  // Validation may put other weights in the model, as an average's.
  const bool interlude = unmarked_ || !passes_.empty();
  settle();
  if (keeper_ && interlude) keeper_->copy();
  if (!updating_) share_buffers();
  bool nested = false;
  for (OpenPass& other : passes_) {
    if (other.route.loader != name) continue;
    other.displaced = true;
    nested = nested || other.route.trained;
    if (other.route.trained) continue;
    other.fresh = false;
    itinerary_.set_aside(other.route);
  }
  OpenPass pass{.id = ++turns_,
                .route = nested ? itinerary_.begin_nested_pass(name) : itinerary_.begin_pass(name)};
  if (!itinerary_.behind()) undo_replay();
  if (pass.route.kind != train::LoopTracker::Pass::Kind::kSkipped) {
    pass.world_size = stream->begin(pass.route.start, enter.rank, active_, enter.threads);
    pass.stream = std::move(stream);
  }
  passes_.push_back(std::move(pass));
  return turns_;
}

void Context::State::close_pass(OpenPass& pass) {
  if (pass.route.trained) after_step_ = false;
  passes_.remove_if([id = pass.id](const OpenPass& open) { return open.id == id; });
  if (const OpenPass* const outer = current(); outer != nullptr && trainable_ != nullptr) {
    trainable_->weigh(outer->rows);
  }
}

/// The safe point at the end of training is copied, as the rest of the epoch may change anything.
void Context::State::end_pass(OpenPass& pass) {
  if (pass.route.trained && at_rest() && !zipped(pass)) {
    mark();
    keeper_->copy();
  }
  release(pass);
  const bool trained = pass.route.trained;
  close_pass(pass);
  if (trained) share_buffers();
}

void Context::State::leave_pass(int64_t id) {
  if (!team_ || unwinding_ || std::ranges::count(passes_, id, &OpenPass::id) == 0) return;
  // An exception ends a loop just as a break does, so nothing lasting may be done here.
  OpenPass& pass = open_pass(id);
  const bool peek = trainable_ != nullptr ? !pass.route.trained : pass.route.batches < 2;
  itinerary_.abandon(pass.route, peek);
  if (pass.widen_to) owed_release_ = {*pass.widen_to, pass.route.trained};
  if (unmarked_ && at_rest() && !peek) keeper_->prepare_mark();
  close_pass(pass);
}

/// Whether another loader has given a batch since this one did, which is not yet trained on.
bool Context::State::zipped(const OpenPass& pass) const {
  return std::ranges::any_of(passes_, [&](const OpenPass& other) {
    return other.id != pass.id && other.fresh && other.route.trained;
  });
}

bool Context::State::sits_out(OpenPass& pass, const Batch& batch, bool interleaved) {
  if (trainable_ == nullptr || interleaved || batch.global_rows >= pass.world_size) return false;
  pass.widen_to = std::exchange(active_, batch.global_rows);
  return enter.rank >= active_;
}

/// What comes between one batch's loop body and the next batch.
void Context::State::pass_edge(OpenPass& pass, bool followed) {
  const bool edge = pass.route.trained && (after_step_ || followed) && !zipped(pass);
  if (edge && std::exchange(after_step_, false)) mark();
  mark_in_passing();
  release(pass);
  if (edge) pause_if_agreed();
  workplace.link.check(enter.generation);
}

std::optional<Batch> Context::State::fetch(OpenPass& pass) {
  if (std::exchange(pass.displaced, false)) {
    pass.stream->begin(pass.route.cursor, enter.rank, pass.world_size, enter.threads);
    for (OpenPass& other : passes_)
      other.displaced |= &other != &pass && other.stream == pass.stream;
  }
  std::optional<Batch> batch = pass.stream->next();
  workplace.link.note_activity();
  if (!batch) return batch;
  const Cursor before = pass.route.cursor;
  itinerary_.note_batch(pass.route, pass.stream->cursor());
  pass.rows = batch->rows;
  pass.global_rows = batch->global_rows;
  pass.turn = ++turns_;
  pass.fresh = true;
  pass.counted = false;
  give_account(/*last=*/false);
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
  if (updating_ && pass.route.trained) {
    fail<StateError>("a batch was asked for between sync_gradients and commit");
  }
  const InterruptScope scope([this] { workplace.link.check(enter.generation); });
  if (owed_release_) settle();
  for (bool followed = false; pass.stream && !pass.route.at_end(); followed = true) {
    pass_edge(pass, followed);
    // A rank that sat this step out would miss the rows of the other loader.
    const bool interleaved = pass.turn != 0 && current() != &pass;
    std::optional<Batch> batch = fetch(pass);
    if (!batch) break;
    if (!sits_out(pass, *batch, interleaved)) return batch;
    if (follow(pass)) {
      close_pass(pass);
      return std::nullopt;
    }
  }
  end_pass(pass);
  return std::nullopt;
}

}  // namespace headrace
