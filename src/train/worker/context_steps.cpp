#include <algorithm>
#include <cmath>
#include <utility>

#include "core/fail.h"
#include "core/ipc/wire.h"
#include "train/worker/context_state.h"

// Weighs the batches of a step, averages their gradients, and commits.
namespace headrace {

train::BatchWeight& Context::State::current_batch() {
  OpenPass* const pass = current();
  return pass != nullptr ? pass->batch : loose_batch_;
}

/// Whether the next gradient also comes from `other`'s batch, as when the function zips loaders.
bool Context::State::shares_gradient(const OpenPass& other, const train::BatchWeight& batch) {
  return &other.batch != &batch && other.fresh && !other.batch.counted && !other.batch.corrected;
}

/// Tells the trainable what the next gradient counts for.
void Context::State::announce_weight() {
  if (trainable_ == nullptr) return;
  const train::BatchWeight& batch = current_batch();
  if (&batch == &loose_batch_ && !batch.given) {
    // Sharded gradients are reduced at once, so an earlier batch's weight must not go into them.
    if (shards_) trainable_->set_weight(announced_weight_ = 1);
    return;
  }
  announced_weight_ = batch.weight;
  for (const OpenPass& other : passes_) {
    const bool adds = !batch.counted && (other.batch.given || !batch.given);
    if (adds && shares_gradient(other, batch)) announced_weight_ += other.batch.weight;
  }
  trainable_->set_weight(announced_weight_);
}

void Context::State::weigh(double weight) {
  if (!std::isfinite(weight) || weight < 0) {
    fail<ArgumentError>("a weight must be a finite number of at least 0, not {}", weight);
  }
  train::BatchWeight& batch = current_batch();
  if (batch.counted && batch.given) {
    batch.flush_logs(local_logs_);
    batch = {};
  }
  batch.weight = weight;
  if (!batch.counted) {
    batch.given = true;
    batch.corrected = false;
    return announce_weight();
  }
  // The backward pass has run already. A further one shares this weight, unless it gets its own.
  total_.weight += weight - batch.in_total;
  total_.given = true;
  trainable_->correct_weight(announced_weight_ = weight);
  batch.flush_logs(local_logs_);
  batch = {.weight = weight, .corrected = true};
}

void Context::State::note_training(OpenPass& pass) {
  if (!pass.tracked.recorded) replay_.reset();
  if (proposal_ && proposal_->pass == pass.id) proposal_->trained = true;
  if (!pass.tracked.recorded) run_.loaders.at(pass.tracked.loader).by_hand = pass.by_hand();
  loops_.note_training(pass.tracked);
}

bool Context::State::note_gradient() {
  OpenPass* const pass = current();
  train::BatchWeight& batch = current_batch();
  if (pass != nullptr) {
    advance(train::StepEvent::kGradient);
    pass->fresh |= !pass->tracked.trained;
    note_training(*pass);
  } else if (!batch.counted && phase_ != train::StepPhase::kUpdating) {
    // What was logged before the gradient may be the last step's, which a recovery would not log
    // again.
    if (!batch.logs.empty() && !batch.given) wish(train::kShareBetweenSteps);
  }
  if (std::exchange(batch.counted, true)) return total_.unequal;
  for (OpenPass& other : passes_) {
    if (pass == nullptr || !shares_gradient(other, batch)) continue;
    total_.unequal |= other.rows * pass->global_rows != pass->rows * other.global_rows;
    total_.rows += other.batch.rows;
    other.batch.counted = true;
  }
  if (pass != nullptr || batch.given) batch.weight = announced_weight_;
  batch.in_total = batch.corrected || (pass == nullptr && !batch.given) ? 0 : batch.weight;
  if (pass != nullptr) {
    loose_batch_.weight = batch.weight;
    pass->lookahead.note_gradient();
  }
  total_.rows += batch.rows;
  total_.weight += batch.in_total;
  total_.batches += pass != nullptr ? 1 : 0;
  total_.given |= batch.given;
  return total_.unequal;
}

void Context::State::note_discard() {
  ++discards_;
  total_ = {};
  loose_batch_.counted = false;
  for (OpenPass& pass : passes_) pass.batch.counted = false;
}

/// Makes all that this rank has accumulated count as one mean over `rows` rows.
void Context::State::apply_rows(int64_t rows) {
  total_.rows = rows;
  if (total_.given) return;
  if (total_.batches > 1) {
    warn(
        "step(rows=) follows several batches of ctx.data, so their gradients are added up and not "
        "averaged. Leave rows out, and do not divide the loss; to count a batch for something "
        "other than its rows, call ctx.weigh");
  }
  total_.weight = announced_weight_ = static_cast<double>(rows);
  total_.unequal = false;
  loose_batch_.weight = total_.weight;
}

/// All-reduces the gradients. Returns the number of rows that they cover, over all ranks.
int64_t Context::State::reduce_gradients() {
  if (total_.unequal && !total_.given && !trainable_->one_mean()) {
    warn(
        "a step has batches of several loaders, of which a rank has unequal shares, and its loss "
        "is not one mean over all their rows. So the result depends on the number of workers. Use "
        "global batches that the world size divides, and drop_last; or run a backward pass for "
        "each batch, after ctx.weigh");
  }
  std::string note = trainable_->begin_weighted_sync(announced_weight_);
  const train::StepTotal own = std::exchange(total_, {});
  flush_logs();
  if (enter.rank == 0 && snapshots_->stale()) wish(train::kRenewSnapshot);
  if (enter.rank == 0 && shards_ && worker.checkpointer.overdue()) wish(train::kCheckpointDue);
  train::LocalLogs kept_back;
  if (enter.world_size == 1) std::swap(kept_back, local_logs_);
  std::vector<train::GatherPayload> all = all_gather_with_buffers(
      {train::CollectiveKind::kSync, std::move(note), own.rows, own.weight});
  step_logs_ = std::move(kept_back);
  loose_batch_ = {.weight = loose_batch_.weight};
  for (OpenPass& pass : passes_) pass.batch.counted = pass.batch.corrected = false;
  int64_t rows = 0;
  double weight = 0;
  std::vector<std::string> notes;
  for (train::GatherPayload& part : all) {
    rows += part.rows;
    weight += part.weight;
    notes.push_back(std::move(part.body));
  }
  trainable_->end_weighted_sync(notes, weight);
  return rows / enter.ranks_per_slice;
}

void Context::State::sync_gradients(std::optional<int64_t> rows) {
  require_attached("step");
  if (rows && *rows < 0) fail<ArgumentError>("rows must be at least 0, not {}", *rows);
  end_left_joins();
  OpenPass* const pass = current();
  const bool unmanaged = pass == nullptr && total_.batches == 0;
  if (pass != nullptr && total_.batches == 0) note_gradient();
  if (unmanaged && loose_batch_.given) note_gradient();
  // Without a row count, all ranks get the same weight.
  if (rows || unmanaged) apply_rows(rows.value_or(1));
  if (unmanaged && !rows) total_.rows = 0;
  if (unmanaged && !train::in_step(phase_)) {
    begin_unmanaged_step();
  } else {
    begin_managed_step();
  }
  reopened_.reset();
  checkpoint_asked_ = false;
  snapshots_->before_update(run_.version.steps);
  if (active_ < enter.world_size) {
    all_gather({train::CollectiveKind::kSyncAhead, wire::encode(std::exchange(discards_, 0) > 0)});
    for (Join& join : joins_) join.updated = true;
  }
  step_rows_ = std::max(step_rows_, reduce_gradients());
  snapshots_->after_sync();
  advance(train::StepEvent::kSync);
}

/// No pass says where such a step begins, so its snapshot is taken here, after the backward pass. A
/// recovery runs the step's first part again, and then takes back what that did.
void Context::State::begin_unmanaged_step() {
  if (loops_.replaying()) {
    const train::Arrival expected = run_.arrival;
    if (expected.logged) loose_batch_.logs.clear();
    loops_.end_replay();
    if (expected.at_sync) arrive();
    replay_.reset();
    return;
  }
  const bool shares = run_.shares_between_steps || checkpoint_asked_ || communicator().pausing() ||
                      (own_wishes_ & train::kShareBetweenSteps) != 0;
  if (shares) loose_batch_.flush_logs(local_logs_);
  const train::Arrival arrival{.at_sync = true, .logged = shares, .by_hand = true};
  const bool stepped = phase_ != train::StepPhase::kSaved;
  if (stepped) end_step(arrival);
  if (stepped && !redoes_epoch() && shares) pause_if_agreed(arrival);
}

void Context::State::begin_managed_step() {
  loops_.end_replay();
  replay_.reset();
  for (OpenPass& pass : passes_) {
    if (pass.fresh) note_training(pass);
  }
  if (!std::exchange(proposal_, std::nullopt).value_or(Proposal{}).trained) return;
  ++run_.version.snapshots;
  snapshots_->confirm(run_.version);
  if (!communicator().pausing()) return;
  snapshots_->before_update(run_.version.steps);
  pause_if_agreed(std::nullopt);
}

void Context::State::commit() {
  require_attached("commit");
  advance(train::StepEvent::kCommit);
  trainable_->clear_gradients();
  run_.version = {.steps = run_.version.steps + 1};
  run_.rows += std::exchange(step_rows_, 0);
  ++clock_;
  bool by_hand = passes_.empty();
  for (OpenPass& pass : passes_) {
    by_hand |= pass.by_hand();
    // Only rank 0 is sure to see every step.
    if (std::exchange(pass.fresh, false) && enter.rank == 0 &&
        pass.lookahead.note_step(pass.tracked.batches)) {
      warn(fmt::format(
          "batches of '{}' are fetched before the step that trains on them, so a recovery would "
          "lose them. Loop over the loader itself, which already loads ahead",
          pass.tracked.loader));
    }
  }
  if (const auto warning = early_exit_.note_step(current() != nullptr)) warn(*warning);
  if (by_hand) reseed(run_.version.steps);
  if (shards_ && current() == nullptr) announce_weight();
  snapshots_->after_commit(run_.version, /*snapshot_follows=*/!redoes_epoch());
  publish_progress(true);
}

}  // namespace headrace
