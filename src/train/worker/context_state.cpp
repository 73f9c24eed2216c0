#include "train/worker/context_state.h"

#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "core/ipc/wire.h"

namespace headrace {
namespace {

struct AttachNote {
  uint64_t seed = 0;
  std::vector<uint64_t> generator_states;
  std::optional<std::string> shard_key;
};
HEADRACE_FIELDS(AttachNote, seed, generator_states, shard_key)

}  // namespace

Context::State::State(train::WorkerState& worker, const train::message::Enter& enter,
                      train::CrossNode cross_node)
    : worker(worker),
      enter(enter),
      communicator_(std::in_place, worker.driver, enter, std::move(cross_node)),
      resume_point(train::restore_group_state(worker, *communicator_, enter)),
      run_(resume_point.state),
      loops_(run_),
      early_exit_(run_),
      active_(enter.world_size),
      joins_steps_(enter.ranks_per_slice == 1) {
  if (loops_.replaying()) replay_.emplace();
  publish_progress(false);
}

train::Communicator& Context::State::communicator() {
  if (!communicator_) fail<StateError>("this ctx belongs to a call of the function that has ended");
  if (attempt_ != train::AttemptPhase::kRunning) throw Regroup();
  return *communicator_;
}

void Context::State::publish_progress(bool stepped) {
  worker.driver.note_progress(epoch(), run_, stepped);
  if (stepped && run_.rows > 0 && !since_timing_) since_timing_.emplace();
  send_timing(/*last=*/false);
}

void Context::State::warn(const std::string& text) {
  worker.driver.send(train::message::Warning{text});
}

int64_t Context::State::steps() const {
  // One of the two is zero.
  return run_.version.steps + run_.batches;
}

int64_t Context::State::read_steps() {
  steps_read_at_ = clock_;
  return steps();
}

std::vector<train::GatherPayload> Context::State::all_gather(train::GatherPayload own) {
  worker.materialize_every_step |= phase_ == train::StepPhase::kUpdating;
  for (Join& join : joins_) join.silent = false;
  read_step_logs();
  // Logged values and digests may be on a device, for which the function's own gathers do not wait.
  const bool reads_device = own.kind != train::CollectiveKind::kGather;
  own.logged = reads_device ? local_logs_.take() : local_logs_.take_known();
  own.wishes = std::exchange(own_wishes_, 0);
  if (snapshots_ && reads_device && enter.world_size > 1) own.digest = snapshots_->take_digest();
  std::vector<train::GatherPayload> all = communicator().all_gather(std::move(own));
  uint8_t wishes = 0;
  for (const train::GatherPayload& part : all) {
    train::merge(run_.logged, part.logged);
    wishes |= part.wishes;
  }
  if ((wishes & train::kRenewSnapshot) != 0) snapshots_->renew();
  if ((wishes & train::kCheckpointDue) != 0) snapshots_->note_overdue();
  if (snapshots_) snapshots_->note_all_gather();
  wishes_ |= wishes;
  run_.shares_between_steps |= wished(train::kShareBetweenSteps);
  compare_snapshots(all);
  return all;
}

std::vector<train::GatherPayload> Context::State::all_gather_with_buffers(
    train::GatherPayload own) {
  if (trainable_ == nullptr || enter.world_size == 1) return all_gather(std::move(own));
  const auto with_buffers = [this](train::GatherPayload payload) {
    if (enter.rank != 0) return payload;
    payload.buffers = trainable_->save_buffers();
    payload.more_buffers = !payload.buffers.empty() && trainable_->has_more_buffers();
    return payload;
  };
  const auto take = [this](const train::GatherPayload& leader) {
    if (enter.rank != 0 && !leader.buffers.empty()) trainable_->load_buffers(leader.buffers);
    return leader.more_buffers;
  };
  std::vector<train::GatherPayload> all = all_gather(with_buffers(std::move(own)));
  for (bool more = take(all[0]); more;) {
    more = take(communicator().all_gather(with_buffers({train::CollectiveKind::kShare}))[0]);
  }
  return all;
}

/// State that differs among the ranks is replaced by one survivor's in a recovery. Looking closer
/// is slow, and ranks on unlike machines may differ by rounding for good, so it gets ever rarer.
void Context::State::compare_snapshots(const std::vector<train::GatherPayload>& all) {
  const auto has_none = [](const auto& part) { return part.digest == 0; };
  const auto differs = [&](const auto& part) { return part.digest != all[0].digest; };
  if (active_ < enter.world_size || run_.version.steps < compare_from_ ||
      std::ranges::any_of(all, has_none) || std::ranges::none_of(all, differs)) {
    return;
  }
  compare_from_ = run_.version.steps + 1 + (run_.version.steps / 4);
  std::vector<std::string> summaries;
  for (train::GatherPayload& part :
       communicator().all_gather({train::CollectiveKind::kGather, trainable_->summary()})) {
    summaries.push_back(std::move(part.body));
  }
  if (enter.rank != 0) return;
  if (const std::string text = trainable_->describe_drift(summaries); !text.empty()) warn(text);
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
  train::GeneratorSeeds seeds(trainable, run_, enter.rank / enter.ranks_per_slice);
  const auto notes =
      all_gather({train::CollectiveKind::kAttach,
                  wire::encode(AttachNote{seed, seeds.hashes(), trainable.shard_key()})});
  std::vector<std::vector<uint64_t>> generator_states;
  generator_states.reserve(notes.size());
  std::vector<std::string> shard_keys;
  for (const train::GatherPayload& part : notes) {
    auto note = wire::decode<AttachNote>(part.body);
    generator_states.push_back(std::move(note.generator_states));
    if (note.shard_key) shard_keys.push_back(std::move(*note.shard_key));
  }
  seeds.learn(generator_states);
  if (!resume_point.attached) {
    run_.seed = wire::decode<AttachNote>(notes[0].body).seed;
    run_.batches = 0;
    ++run_.version.snapshots;
  }
  restore(trainable, shard_keys);
  const Stopwatch loading;
  trainable.load_state(worker.last_snapshot->attached->buffers);
  trainable_ = std::move(attached);
  snapshots_.emplace(worker, trainable, enter, loading.seconds(), shards_ ? &*shards_ : nullptr);
  seeds_.emplace(std::move(seeds));
  reopen();
  if (replay_) replay_->undo = loops_.replaying();
  reseed(run_.arrival.by_hand ? run_.version.steps : 0);
  seeds_->watch_for_own_seeds(/*for_good=*/true);
  announce_weight();
}

/// Makes the worker's last snapshot the state that `trainable` is to load.
void Context::State::restore(Trainable& trainable, const std::vector<std::string>& shard_keys) {
  if (!shard_keys.empty()) {
    if (std::ssize(shard_keys) != enter.world_size) {
      fail<StateError>("only some ranks have attached a sharded model");
    }
    shards_.emplace(worker, communicator(), enter, shard_keys);
    keep_ranks_in_step();
    worker.checkpointer.latest = resume_point.latest_checkpoint;
    worker.wrote_shards = true;
  }
  if (resume_point.in_pieces || (shards_ && !resume_point.attached)) {
    train::assemble_pieces(worker, communicator(), enter.rank, trainable,
                           shards_ ? &*shards_ : nullptr, run_, !resume_point.attached);
  } else {
    train::prepare_to_load(worker, communicator(), enter.rank, trainable,
                           resume_point.attached ? std::nullopt : std::optional(run_));
  }
}

/// A function that checks its limit after the step would take one more under the same limit. So a
/// run that has returned is reopened only for another program.
void Context::State::reopen() {
  std::optional<train::Continuation> from = std::exchange(run_.continuation, std::nullopt);
  if (!from || !loops_.replaying()) return;
  if (from->program == worker.program_key()) {
    for (const auto& [name, progress] : from->loaders) {
      const auto passes = progress.trained.find(from->scope);
      const bool cut = passes != progress.trained.end() && passes->second.open;
      if (cut && from->scope % 2 == 0 && !progress.continuous) early_exit_.note_dropped_rows(name);
    }
    return;
  }
  loops_.reopen(*from);
  reopened_ = std::move(from);
  reopened_at_ = run_.version.steps;
}

std::vector<std::string> Context::State::gather(const std::string& bytes) {
  end_left_joins();
  std::vector<train::GatherPayload> all = all_gather({train::CollectiveKind::kGather, bytes});
  std::vector<std::string> bodies(active_);
  for (int64_t rank = 0; rank < active_; ++rank) bodies[rank] = std::move(all[rank].body);
  return bodies;
}

std::string Context::State::call(const std::function<std::string()>& function) {
  std::string value;
  try {
    value = function();
  } catch (const Regroup&) {
    if (attempt_ != train::AttemptPhase::kPeersReturned) throw;
    attempt_ = train::AttemptPhase::kRunning;
  }
  guarded([this] { finish(); });
  return value;
}

/// Rank 0 decides what is saved. The other ranks take part only if they have shards to write.
void Context::State::save_last_state() {
  std::optional<train::Continuation> continuation = early_exit_.continuation();
  const bool changed = phase_ == train::StepPhase::kUnsaved || snapshots_->wants_checkpoint() ||
                       continuation.has_value();
  std::optional<train::RunState> last;
  if (enter.rank == 0 && can_snapshot() && changed) {
    loops_.note_return();
    ++run_.version.snapshots;
    read_step_logs();
    last = run_;
    if (continuation) continuation->program = worker.program_key();
    last->continuation = continuation;
  }
  if (shards_) {
    last = wire::decode<std::optional<train::RunState>>(
        communicator().all_gather({train::CollectiveKind::kReturn, wire::encode(last)})[0].body);
  }
  snapshots_->finish(last);
  if (enter.rank == 0 && continuation && reopened_at_ == run_.version.steps - 1) {
    warn(
        "the run had ended at a step limit, and has now taken one more step. If the limit is the "
        "same, the function checks it too late: use ctx.batches(name, steps=limit)");
  }
}

void Context::State::finish() {
  while (!passes_.empty()) leave_pass(passes_.back().id);
  advance(train::StepEvent::kReturn);
  end_left_joins(JoinOutcome::kReturned);
  release_held_reports();
  // A function that has returned cannot be resumed, so its last snapshot waits for all ranks.
  all_gather({train::CollectiveKind::kReturn});
  if (snapshots_ && (enter.rank == 0 || shards_)) save_last_state();
  worker.checkpointer.finish();
  worker.checkpointer.tidy();
  // The answer shows that the driver has heard of this rank's part of the last checkpoint.
  if (shards_) worker.driver.ask(enter.generation, {.op = train::message::StoreRequest::Op::kGet});
  worker.driver.beat();
  send_timing(/*last=*/true);
  all_gather({train::CollectiveKind::kReturn});
}

void Context::State::close(bool keep) {
  send_timing(/*last=*/true);
  attempt_ = train::AttemptPhase::kEnded;
  communicator_.reset();
  passes_.clear();
  streams_.clear();
  std::optional<train::SnapshotManager> snapshots = std::move(snapshots_);
  snapshots_.reset();
  seeds_.reset();
  const std::shared_ptr<Trainable> trainable = std::move(trainable_);
  if (snapshots && keep) snapshots->keep();
}

}  // namespace headrace
