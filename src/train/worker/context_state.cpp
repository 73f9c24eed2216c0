#include "train/worker/context_state.h"

#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "core/ipc/wire.h"
#include "core/random.h"
#include "headrace/warning.h"

namespace headrace {

Context::State::State(train::WorkerState& workplace, const train::message::Enter& enter,
                      AllGather across)
    : workplace(workplace),
      enter(enter),
      team_(std::in_place, workplace.link, enter, std::move(across)),
      departure(train::restore_group_state(workplace, *team_, enter)),
      run_(departure.state),
      itinerary_(run_),
      active_(enter.world_size) {
  if (departure.attached) own_logs_ = workplace.held->own_logs;
  publish_progress(false);
}

train::Communicator& Context::State::team() {
  if (!team_) fail<StateError>("this ctx belongs to a call of the function that has ended");
  if (unwinding_) throw Regroup();
  return *team_;
}

void Context::State::publish_progress(bool stepped) {
  workplace.link.note_progress(epoch(), run_, stepped);
  give_account(/*last=*/false);
}

std::vector<train::GatherPayload> Context::State::meet(train::GatherPayload own) {
  workplace.copy_every_step |= updating_;
  own.logged = std::exchange(own_logs_, {});
  std::vector<train::GatherPayload> all = team().meet(std::move(own));
  for (const train::GatherPayload& part : all) train::merge(run_.logged, part.logged);
  return all;
}

void Context::State::require_attached(const char* call) const {
  if (trainable_ != nullptr) return;
  fail<StateError>("{} needs attach(model=..., optimizer=...) first", call);
}

void Context::State::attach(std::shared_ptr<Trainable> attached, uint64_t seed) {
  Trainable& trainable = *attached;
  if (trainable_ != nullptr) {
    fail<StateError>("attach was called before; pass everything to one call");
  }
  workplace.link.send(train::message::Attached{});
  const auto seeds = meet({train::CollectiveKind::kAttach, wire::encode(seed)});
  if (!departure.attached) {
    run_.seed = wire::decode<uint64_t>(seeds[0].body);
    std::string first;
    if (enter.rank == 0) {
      trainable.snapshot();
      first = trainable.save();
    }
    std::string received = team().broadcast(first);
    ++run_.position.stage;
    workplace.held = {
        run_,
        {},
        std::make_shared<const std::string>(std::move(enter.rank == 0 ? first : received))};
  }
  trainable.load(*workplace.held->attached);
  trainable.reseed(make_key(run_.seed, run_.position.steps, enter.rank));
  trainable_ = std::move(attached);
  replaying_ = itinerary_.behind();
  keeper_.emplace(workplace, trainable, enter);
  if (const OpenPass* const pass = current()) trainable.weigh(pass->rows);
}

bool Context::State::at_rest() const {
  return keeper_ && !uncommitted_ && !updating_ && !itinerary_.behind();
}

void Context::State::mark() {
  if (!at_rest()) return;
  unmarked_ = false;
  keeper_->mark(run_, own_logs_);
}

void Context::State::mark_in_passing() {
  if (unmarked_ && (keeper_->prepared() || trainable_->as_updated())) mark();
}

void Context::State::pause_if_agreed() {
  if (!team().pausing() || !at_rest() || active_ != enter.world_size) return;
  // A rank that leaves would take along what it has logged since the step.
  meet({train::CollectiveKind::kPause});
  keeper_->amend(run_, own_logs_);
  throw Regroup();
}

void Context::State::settle() {
  mark_in_passing();
  if (const auto owed = std::exchange(owed_release_, std::nullopt)) {
    release(owed->first, owed->second, /*left=*/true);
  }
}

void Context::State::count_rows(OpenPass& pass) {
  if (!std::exchange(pass.counted, true)) pending_rows_ += pass.rows;
  weight_ = pass.rows;
  uncommitted_ = true;
  itinerary_.note_training(pass.route);
  check_shares(pass);
}

void Context::State::check_shares(const OpenPass& pass) {
  for (const OpenPass& other : passes_) {
    if (!other.fresh || other.rows * pass.global_rows == pass.rows * other.global_rows) continue;
    if (std::exchange(workplace.warned_of_shares, true)) return;
    warn(fmt::format(
        "a step has batches of the loaders '{}' and '{}', of which this rank has unequal shares. "
        "Its "
        "gradient is weighted by the second, so the result depends on the number of workers. Use "
        "global batches that the world size divides, and drop_last",
        other.route.loader, pass.route.loader));
  }
}

void Context::State::note_discard() {
  discarded_ = true;
  pending_rows_ = 0;
  for (OpenPass& pass : passes_) pass.counted = false;
}

void Context::State::note_gradient() {
  if (OpenPass* const pass = current()) count_rows(*pass);
}

/// Returns the rows behind the gradients, on all ranks together.
int64_t Context::State::reduce_gradients(std::optional<int64_t> rows) {
  if (rows) pending_rows_ = weight_ = *rows;
  train::merge(own_logs_, std::exchange(unweighed_logs_, {}), static_cast<double>(pending_rows_));
  std::string note = trainable_->begin_sync(weight_);
  std::vector<train::GatherPayload> all =
      meet({train::CollectiveKind::kSync, std::move(note), std::exchange(pending_rows_, 0)});
  for (OpenPass& pass : passes_) pass.counted = false;
  int64_t total = 0;
  std::vector<std::string> notes;
  for (train::GatherPayload& part : all) {
    total += part.rows;
    notes.push_back(std::move(part.body));
  }
  trainable_->end_sync(notes, total);
  return total;
}

void Context::State::sync_gradients(std::optional<int64_t> rows) {
  require_attached("step");
  if (rows && *rows < 0) fail<ArgumentError>("rows must be at least 0, not {}", *rows);
  itinerary_.catch_up();
  replaying_ = false;
  OpenPass* const pass = current();
  const bool foreign = pass == nullptr && !uncommitted_;
  if (foreign) {
    // No batch request shows where its steps begin, so this is the nearest point.
    mark();
    pause_if_agreed();
  }
  settle();
  if (pass != nullptr && pending_rows_ == 0) count_rows(*pass);
  for (OpenPass& open : passes_) {
    if (open.fresh) itinerary_.note_training(open.route);
  }
  keeper_->before_update();
  if (active_ < enter.world_size) {
    meet({train::CollectiveKind::kSyncAhead, wire::encode(std::exchange(discarded_, false))});
    updated_among_followers_ = true;
  }
  // Without a count, ranks weigh the same.
  const int64_t total = reduce_gradients(foreign ? rows.value_or(1) : rows);
  if (!foreign || rows) step_rows_ = std::max(step_rows_, total);
  keeper_->lose_mark();
  updating_ = true;
}

void Context::State::commit() {
  require_attached("commit");
  if (!updating_) {
    fail<StateError>("commit needs sync_gradients before it, and the update between the two");
  }
  trainable_->clear_gradients();
  run_.position = {.steps = run_.position.steps + 1};
  run_.rows += std::exchange(step_rows_, 0);
  updating_ = uncommitted_ = false;
  unmarked_ = after_step_ = buffers_apart_ = true;
  for (OpenPass& pass : passes_) pass.fresh = false;
  if (passes_.empty()) trainable_->reseed(make_key(run_.seed, run_.position.steps, enter.rank));
  publish_progress(true);
}

std::vector<std::string> Context::State::gather(const std::string& bytes) {
  settle();
  std::vector<train::GatherPayload> all = meet({train::CollectiveKind::kGather, bytes});
  std::vector<std::string> bodies(active_);
  for (int64_t rank = 0; rank < active_; ++rank) bodies[rank] = std::move(all[rank].body);
  return bodies;
}

void Context::State::finish() {
  while (!passes_.empty()) leave_pass(passes_.back().id);
  if (updating_) fail<StateError>("the function returned between sync_gradients and commit");
  if (owed_release_) settle();
  if (at_rest() && (unmarked_ || keeper_->wants_checkpoint())) {
    itinerary_.note_return();
    keeper_->forget_preparation();
    mark();
  }
  settle();
  if (keeper_) keeper_->write_checkpoint();
  workplace.checkpointer.finish();
  workplace.checkpointer.tidy();
  workplace.link.beat();
  give_account(/*last=*/true);
  meet({train::CollectiveKind::kReturn});
}

void Context::State::close(bool keep) {
  give_account(/*last=*/true);
  team_.reset();
  passes_.clear();
  streams_.clear();
  std::optional<train::SnapshotManager> keeper = std::move(keeper_);
  keeper_.reset();
  const std::shared_ptr<Trainable> trainable = std::move(trainable_);
  if (keeper && keep) keeper->copy();
}

}  // namespace headrace
