#include "train/worker/context_state.h"

#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "core/ipc/wire.h"
#include "core/random.h"
#include "headrace/warning.h"

namespace headrace {

Context::State::State(train::WorkerState& worker, const train::message::Enter& enter,
                      AllGather cross_node)
    : worker(worker),
      enter(enter),
      communicator_(std::in_place, worker.driver, enter, std::move(cross_node)),
      resume_point(train::restore_group_state(worker, *communicator_, enter)),
      run_(resume_point.state),
      loops_(run_),
      active_(enter.world_size) {
  if (resume_point.attached) local_logs_ = worker.last_snapshot->local_logs;
  publish_progress(false);
}

train::Communicator& Context::State::communicator() {
  if (!communicator_) fail<StateError>("this ctx belongs to a call of the function that has ended");
  if (unwinding_) throw Regroup();
  return *communicator_;
}

void Context::State::publish_progress(bool stepped) {
  worker.driver.note_progress(epoch(), run_, stepped);
  send_timing(/*last=*/false);
}

std::vector<train::GatherPayload> Context::State::all_gather(train::GatherPayload own) {
  worker.materialize_every_step |= updating_;
  own.logged = std::exchange(local_logs_, {});
  std::vector<train::GatherPayload> all = communicator().all_gather(std::move(own));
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
  worker.driver.send(train::message::Attached{});
  const auto seeds = all_gather({train::CollectiveKind::kAttach, wire::encode(seed)});
  if (!resume_point.attached) {
    run_.seed = wire::decode<uint64_t>(seeds[0].body);
    std::string first;
    if (enter.rank == 0) {
      trainable.snapshot();
      first = trainable.save();
    }
    std::string received = communicator().broadcast(first);
    ++run_.version.snapshots;
    worker.last_snapshot = {
        run_,
        {},
        std::make_shared<const std::string>(std::move(enter.rank == 0 ? first : received))};
  }
  trainable.load(*worker.last_snapshot->attached);
  trainable.reseed(make_key(run_.seed, run_.version.steps, enter.rank));
  trainable_ = std::move(attached);
  undo_replay_ = loops_.replaying();
  snapshots_.emplace(worker, trainable, enter);
  if (const OpenPass* const pass = current()) trainable.weigh(pass->rows);
}

bool Context::State::can_snapshot() const {
  return snapshots_ && !uncommitted_ && !updating_ && !loops_.replaying();
}

void Context::State::take_snapshot() {
  if (!can_snapshot()) return;
  snapshot_due_ = false;
  snapshots_->take_shallow(run_, local_logs_);
}

void Context::State::snapshot_if_due() {
  if (snapshot_due_ && (snapshots_->prepared() || trainable_->as_updated())) take_snapshot();
}

void Context::State::pause_if_agreed() {
  if (!communicator().pausing() || !can_snapshot() || active_ != enter.world_size) return;
  // The all-gather shares what each rank has logged since the step, which a leaving rank would
  // otherwise take with it.
  all_gather({train::CollectiveKind::kPause});
  snapshots_->amend(run_, local_logs_);
  throw Regroup();
}

void Context::State::prepare_collective() {
  snapshot_if_due();
  if (const auto owed = std::exchange(pending_end_join_, std::nullopt)) {
    end_join(owed->first, owed->second, /*left=*/true);
  }
}

void Context::State::count_rows(OpenPass& pass) {
  if (!std::exchange(pass.counted, true)) pending_rows_ += pass.rows;
  weight_ = pass.rows;
  uncommitted_ = true;
  loops_.note_training(pass.tracked);
  check_shares(pass);
}

void Context::State::check_shares(const OpenPass& pass) {
  for (const OpenPass& other : passes_) {
    if (!other.fresh || other.rows * pass.global_rows == pass.rows * other.global_rows) continue;
    if (std::exchange(worker.warned_of_shares, true)) return;
    headrace::warn(fmt::format(
        "a step has batches of the loaders '{}' and '{}', of which this rank has unequal shares. "
        "Its gradient is weighted by the second, so the result depends on the number of workers. "
        "Use global batches that the world size divides, and drop_last",
        other.tracked.loader, pass.tracked.loader));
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

/// All-reduces the gradients. Returns the number of rows that they cover, over all ranks.
int64_t Context::State::reduce_gradients(std::optional<int64_t> rows) {
  if (rows) pending_rows_ = weight_ = *rows;
  train::merge(local_logs_, std::exchange(unweighed_logs_, {}), static_cast<double>(pending_rows_));
  std::string note = trainable_->begin_sync(weight_);
  std::vector<train::GatherPayload> all =
      all_gather({train::CollectiveKind::kSync, std::move(note), std::exchange(pending_rows_, 0)});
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
  loops_.end_replay();
  undo_replay_ = false;
  OpenPass* const pass = current();
  const bool foreign = pass == nullptr && !uncommitted_;
  if (foreign) {
    // The batches come from a loader that the run does not manage, so this is the only known point
    // between two steps.
    take_snapshot();
    pause_if_agreed();
  }
  prepare_collective();
  if (pass != nullptr && pending_rows_ == 0) count_rows(*pass);
  for (OpenPass& open : passes_) {
    if (open.fresh) loops_.note_training(open.tracked);
  }
  snapshots_->before_update();
  if (active_ < enter.world_size) {
    all_gather({train::CollectiveKind::kSyncAhead, wire::encode(std::exchange(discarded_, false))});
    updated_during_join_ = true;
  }
  // Without a row count, all ranks get the same weight.
  const int64_t total = reduce_gradients(foreign ? rows.value_or(1) : rows);
  if (!foreign || rows) step_rows_ = std::max(step_rows_, total);
  snapshots_->drop_shallow();
  updating_ = true;
}

void Context::State::commit() {
  require_attached("commit");
  if (!updating_) {
    fail<StateError>("commit needs sync_gradients before it, and the update between the two");
  }
  trainable_->clear_gradients();
  run_.version = {.steps = run_.version.steps + 1};
  run_.rows += std::exchange(step_rows_, 0);
  updating_ = uncommitted_ = false;
  snapshot_due_ = after_step_ = buffers_diverged_ = true;
  for (OpenPass& pass : passes_) pass.fresh = false;
  if (passes_.empty()) trainable_->reseed(make_key(run_.seed, run_.version.steps, enter.rank));
  publish_progress(true);
}

std::vector<std::string> Context::State::gather(const std::string& bytes) {
  prepare_collective();
  std::vector<train::GatherPayload> all = all_gather({train::CollectiveKind::kGather, bytes});
  std::vector<std::string> bodies(active_);
  for (int64_t rank = 0; rank < active_; ++rank) bodies[rank] = std::move(all[rank].body);
  return bodies;
}

void Context::State::finish() {
  while (!passes_.empty()) leave_pass(passes_.back().id);
  if (updating_) fail<StateError>("the function returned between sync_gradients and commit");
  if (pending_end_join_) prepare_collective();
  if (can_snapshot() && (snapshot_due_ || snapshots_->wants_checkpoint())) {
    loops_.note_return();
    snapshots_->drop_prepared();
    take_snapshot();
  }
  prepare_collective();
  if (snapshots_) snapshots_->write_checkpoint();
  worker.checkpointer.finish();
  worker.checkpointer.tidy();
  worker.driver.beat();
  send_timing(/*last=*/true);
  all_gather({train::CollectiveKind::kReturn});
}

void Context::State::close(bool keep) {
  send_timing(/*last=*/true);
  communicator_.reset();
  passes_.clear();
  streams_.clear();
  std::optional<train::SnapshotManager> snapshots = std::move(snapshots_);
  snapshots_.reset();
  const std::shared_ptr<Trainable> trainable = std::move(trainable_);
  if (snapshots && keep) snapshots->materialize();
}

}  // namespace headrace
