#include "simulation.h"

#include <algorithm>
#include <limits>
#include <set>

namespace headrace::train::simulation {
namespace {

using Task = SimulatedWorker::Task;

constexpr double kTickSeconds = 0.05;
constexpr int64_t kBeatTicks = 3;
constexpr int64_t kFaultyTicks = 300;
constexpr int64_t kMaxTicks = 4000;

/// After this long without activity only the half-hour timeouts are left, so the clock jumps ahead.
constexpr int64_t kStillTicks = 90;
constexpr double kLeapSeconds = 300;

}  // namespace

Simulation::Simulation(uint64_t seed, Tally& tally, std::optional<int64_t> max_workers)
    : world_{Random(make_key(seed)), tally},
      checkpoints_(options_),
      max_delay_(world_.draw(0, 5)),
      fault_rate_(world_.random.uniform(0.01, 0.15)) {
  world_.shape = Shape::draw(world_.random, max_workers.value_or(4) / 4);
  world_.raises_on_lost_peer = world_.chance(0.3);
  world_.interruptible = world_.chance(0.5);
  world_.renews_snapshots = world_.chance(0.2);
  world_.large_state = seed % 2 == 1;
  // The real clock must not matter, so a checkpoint is overdue either always or never.
  if (world_.chance(0.1)) checkpoint_seconds_ = -1;
  options_.min_workers = world_.draw(1, 3);
  options_.max_workers = options_.min_workers + (world_.chance(0.3) ? 0 : world_.draw(1, 3));
  if (max_workers) {
    options_.min_workers += *max_workers - options_.max_workers;
    options_.max_workers = *max_workers;
  }
  options_.max_failures = world_.chance(0.3) ? world_.draw(0, 3) : 1000;
  options_.heartbeat_timeout_seconds = 1;
  options_.grace_seconds = 1;
  if (world_.chance(0.6)) options_.progress_timeout_seconds = 2;
  capacity_ = world_.draw(options_.min_workers, options_.max_workers);
}

void Simulation::shard() {
  while (!world_.shape.attaches) world_.shape = Shape::draw(world_.random, 1);
  world_.shape.sharded = true;
  // A sharded step has many more collectives, each of which takes a tick.
  fault_rate_ /= kShardedSlowness;
  if (world_.chance(0.15)) options_.shard_copies = 0;
  if (world_.chance(0.6)) return;
  const int64_t size = options_.shard_size.emplace(world_.draw(1, 3));
  options_.min_workers = size * world_.draw(1, 2);
  options_.max_workers = std::max(options_.min_workers, size * world_.draw(1, size < 3 ? 3 : 2));
  capacity_ = world_.draw(options_.min_workers, options_.max_workers);
}

Simulation::Simulation(const Shape& shape, Tally& tally)
    : world_{Random(0), tally, shape}, checkpoints_(options_), capacity_(1) {}

void Simulation::run() {
  const OnOneCpu pinned;
  Tally uncounted;
  Simulation undisturbed(world_.shape, uncounted);
  undisturbed.run_to_the_end();
  run_to_the_end();
  check_state();
  check_history(undisturbed.history_);
}

void Simulation::run_to_the_end() {
  const int64_t slowness = world_.shape.sharded ? kShardedSlowness : 1;
  const int64_t faulty_ticks = fault_rate_ > 0 ? kFaultyTicks * slowness : 0;
  for (start_driver(); !run_->processes.empty() || run_->outcome != Outcome::kFinished; ++tick_) {
    require(tick_ < kMaxTicks * slowness,
            "the job makes no progress, though the faults have ceased");
    if (run_->outcome && run_->processes.empty()) start_driver();
    if (tick_ < faulty_ticks && !run_->outcome && world_.chance(fault_rate_)) inject_fault();
    if (tick_ == faulty_ticks) set_capacity(std::max(capacity_, options_.min_workers));

    const bool leap = tick_ - moved_at_ > kStillTicks;
    if (leap) end_undetectable_hangs();
    for (auto& [id, process] : run_->processes) run_process(process, leap);
    listen(leap);
    now_ += leap ? kLeapSeconds : kTickSeconds;
    for (const Command& command : run_->coordinator.decide(now_)) {
      require(!run_->outcome, "a command follows the last");
      const auto* const send = std::get_if<command::Send>(&command);
      // An interrupt is repeated for as long as a worker ignores it.
      if (send == nullptr || !std::holds_alternative<message::Interrupt>(send->message))
        moved_at_ = tick_;
      std::visit([this](const auto& it) { this->execute(it); }, command);
    }
    check_capacity();
  }
}

void Simulation::start_driver() {
  run_.emplace(Run{Coordinator(options_, capacity_, generation_ + 1)});
}

// Faults.

void Simulation::inject_fault() {
  moved_at_ = disturbed_at_ = tick_;
  const int64_t kind = world_.draw(0, 99);
  if (kind < 30) {
    set_capacity(world_.draw(kind < 12 ? 0 : options_.min_workers, options_.max_workers + 1));
  } else if (kind < 35) {
    if (run_->stops++ == 0) run_->stopped_at = now_;
    run_->coordinator.stop();
  } else if (kind < 36) {
    ++world_.tally["a killed driver"];
    start_driver();
  } else if (!run_->processes.empty()) {
    // Sometimes a whole host's worth at once.
    for (int64_t victims = kind < 45 ? 3 : 1; victims > 0; --victims) {
      const int64_t index = world_.draw(0, std::ssize(run_->processes) - 1);
      auto& [id, process] = *std::next(run_->processes.begin(), index);
      if (kind > 39 && kind < 52) {
        process.withdrawn = true;
        run_->coordinator.withdraw(id);
        ++world_.tally["a draining node"];
      } else {
        harm(process);
      }
    }
  }
}

void Simulation::harm(Process& process) {
  if (process.noticed_at) return;
  SimulatedWorker& worker = *process.worker;
  const int64_t kind = world_.draw(0, 9);
  if (kind < 4) {
    kill(process);
  } else if (kind < 6) {
    process.silent_until =
        kind == 4 ? tick_ + world_.draw(1, 30) : std::numeric_limits<int64_t>::max();
  } else if (kind < 8) {
    if (!worker.can_hang()) return;
    worker.hang(/*spinning=*/kind == 6);
    ++world_.tally[worker.saving() ? "a hang in a save" : "a hang"];
  } else {
    if (tick_ < process.silent_until || !worker.can_raise()) return;
    run_->save_failed |= worker.saving();
    ++world_.tally[worker.task() == Task::kUpdate ? "an exception in an update" : "an exception"];
    worker.raise();
  }
  process.faulted = true;
  ++run_->faults;
}

void Simulation::kill(Process& process) {
  if (process.noticed_at) return;
  process.worker->die();
  process.noticed_at = due();
}

void Simulation::set_capacity(int64_t workers) {
  disturbed_at_ = moved_at_ = tick_;
  capacity_ = workers;
  run_->coordinator.set_capacity(workers);
}

/// Without `progress_timeout`, a whole group in which nobody is seen to wait is merely slow.
void Simulation::end_undetectable_hangs() {
  if (options_.progress_timeout_seconds) return;
  int64_t busy = 0;
  for (const auto& [id, process] : run_->processes) {
    const SimulatedWorker& worker = *process.worker;
    if (worker.in_function() && !worker.waiting() && !worker.aborted()) ++busy;
  }
  if (busy < run_->world_size) return;
  for (auto& [id, process] : run_->processes) {
    if (process.worker->in_function()) process.worker->end_hang();
  }
}

// The machine.

void Simulation::run_process(Process& process, bool leap) {
  SimulatedWorker& worker = *process.worker;
  if (process.doomed_at && tick_ >= *process.doomed_at) kill(process);
  if (!process.noticed_at && tick_ >= process.silent_until) {
    while (auto message = process.to_worker.take(tick_)) worker.take(std::move(*message));
    const int64_t updates = worker.updates();
    if (worker.work()) moved_at_ = tick_;
    if (worker.updates() > updates && !process.doomed_at) {
      require(worker.generation() == generation_, "two groups commit at once");
    }
    if (worker.task() == Task::kExit) kill(process);
    if (leap || tick_ % kBeatTicks == 0) worker.beat();
  }
  if (worker.seems_hung()) process.seems_hung_until = tick_ + kBeatTicks + max_delay_;
  require(!world_.shape.plain() || !worker.dropped_a_step(),
          "a step is redone though a live worker had it");
  require(!worker.copied_more_than_shards(), "a copy of a shard has state that is not sharded");
  for (message::FromWorker& from_worker : worker.from_worker) {
    check_message(process, from_worker);
    process.from_worker.post(due(), std::move(from_worker));
  }
  worker.from_worker.clear();
}

void Simulation::check_message(const Process& process, const message::FromWorker& from_worker) {
  if (const auto* const resumed = std::get_if<message::Resumed>(&from_worker)) {
    if (!process.doomed_at && !world_.shape.sharded) check_resume_point(resumed->steps);
  }
  // The function is correct, so Headrace has no cause for an error or a warning.
  if (const auto* const failed = std::get_if<message::Failed>(&from_worker))
    require(failed->traceback.starts_with(SimulatedWorker::kInjected), failed->traceback);
  if (const auto* const warning = std::get_if<message::Warning>(&from_worker))
    require(false, warning->text);
}

// The driver.

void Simulation::listen(bool leap) {
  for (auto it = run_->processes.begin(); it != run_->processes.end();) {
    auto& [id, process] = *it;
    while (const auto from_worker = process.from_worker.take(leap ? tick_ + max_delay_ : tick_)) {
      if (run_->coordinator.accepts_messages_from(id)) handle(id, *from_worker);
    }
    const bool gone =
        process.noticed_at && tick_ >= *process.noticed_at && process.from_worker.empty();
    if (gone) run_->coordinator.lost(id, "died");
    it = gone ? run_->processes.erase(it) : std::next(it);
  }
}

void Simulation::handle(WorkerId id, const message::FromWorker& from_worker) {
  Coordinator& coordinator = run_->coordinator;
  if (const auto* it = std::get_if<message::Heartbeat>(&from_worker))
    coordinator.heartbeat(id, *it);
  if (const auto* it = std::get_if<message::Idle>(&from_worker)) coordinator.idle(id, *it);
  if (const auto* it = std::get_if<message::Failed>(&from_worker)) coordinator.failed(id, *it);
  if (const auto* it = std::get_if<message::Stored>(&from_worker)) {
    if (!it->checkpoint.part) {
      checkpoints_.add(it->checkpoint, it->parts);
    } else if (const auto whole = shard_parts_.add(it->checkpoint)) {
      checkpoints_.add(whole->checkpoint);
    }
  }
  if (const auto* it = std::get_if<message::StoreRequest>(&from_worker))
    send(id, message::StoreReply{it->number});
  if (std::holds_alternative<message::Attached>(from_worker)) {
    run_->known_to_attach = true;
    coordinator.attached(id);
  }
  if (const auto* it = std::get_if<message::Reported>(&from_worker))
    history_.try_emplace(it->index, it->metrics);
  if (const auto* it = std::get_if<message::Resumed>(&from_worker)) {
    if (std::exchange(run_->resumed, true)) return;
    history_.erase(history_.lower_bound(it->reports), history_.end());
    if (world_.shape.sharded) check_shards_resume_point(it->steps);
    if (it->checkpoint) {
      run_->started_at = it->steps;
      ++world_.tally["a start from a checkpoint"];
    }
    if (it->steps > steps_stored()) ++world_.tally["a start from memory"];
  }
  if (const auto* it = std::get_if<message::Returned>(&from_worker)) {
    result_ = it->value;
    coordinator.returned(id);
  }
}

void Simulation::send(WorkerId id, message::ToWorker message) {
  const auto found = run_->processes.find(id);
  if (found != run_->processes.end()) found->second.to_worker.post(due(), std::move(message));
}

void Simulation::execute(const command::Launch& launch) {
  const int64_t leaving =
      std::ranges::count_if(run_->processes, [](const auto& it) { return it.second.withdrawn; });
  require(std::ssize(run_->processes) - leaving < capacity_, "a launch exceeds the capacity");
  require(launch.slot >= 0 && launch.slot < options_.max_workers + leaving,
          "a slot is out of range");
  for (const auto& [id, process] : run_->processes) {
    require(process.slot != launch.slot, "two workers have one slot");
  }
  run_->processes.emplace(launch.worker,
                          Process{std::make_unique<SimulatedWorker>(world_), launch.slot});
  send(launch.worker, message::Prepare{.storage = world_.folder.path(),
                                       .records_storage = world_.folder.path(),
                                       .checkpoint_seconds = checkpoint_seconds_,
                                       .shard_copies = options_.shard_copies});
  run_->coordinator.launched(launch.worker, std::to_string(launch.slot / 2));
}

void Simulation::execute(const command::Kill& kill) {
  // An earlier event of the same poll may have led to a command for a worker that is now gone.
  if (!run_->processes.contains(kill.worker)) return;
  Process& process = run_->processes.at(kill.worker);
  require(!process.doomed_at, "a worker is killed twice");
  // The driver kills a worker that does not exit after `Shutdown`.
  process.doomed_at = kill.gently ? tick_ + 15 : due();
  if (kill.gently) send(kill.worker, message::Shutdown{});
  if (kill.gently && process.entered) run_->departed_after = generation_;
  // A stop waits for only two grace periods.
  const bool late = now_ - run_->stopped_at.value_or(now_) >= 2 * options_.grace_seconds;
  const bool hurried = result_ || run_->stops > 1 || late || run_->save_failed;
  if (!kill.notice.empty()) ++world_.tally["a replaced survivor"];
  if (process.faulted || tick_ <= process.seems_hung_until || hurried || !run_->known_to_attach)
    return;
  require(!process.worker->in_function(), "a sound worker is killed in the function");
  require(world_.shape.sharded ||
              process.worker->steps_held() <= std::max(steps_stored(), max_steps_held(false)),
          "the only copy of a step is killed");
}

void Simulation::execute(const command::Form& form) {
  const int64_t size = std::ssize(form.workers);
  require(form.generation > generation_, "a generation's number is used again");
  require(size >= options_.min_workers && size <= std::min(capacity_, options_.max_workers),
          "a group has too few or too many workers");
  if (run_->world_size > 0 && size != run_->world_size) {
    ++world_.tally[size > run_->world_size ? "a larger group" : "a smaller group"];
  }
  generation_ = form.generation;
  run_->world_size = size;
  run_->resumed = false;
  shard_parts_.note_group(generation_, form.state);
  if (world_.shape.train.positions(world_.shape.train.steps() - 1).size() < size)
    ++world_.tally["a batch with fewer rows than ranks"];
  require(size % options_.shard_size.value_or(1) == 0, "a group has a part of a replica");
  if (form.state && form.state->place.sharded() && !options_.shard_size &&
      form.state->place.shards != size) {
    ++world_.tally["shards that are cut anew"];
  }
  if (size > 1 && (options_.shard_copies > 0 || size > options_.shard_size.value_or(size))) {
    const auto still_harmed = [](const auto& it) { return it.second.faulted; };
    run_->earlier_faults[generation_] =
        run_->faults - std::ranges::count_if(run_->processes, still_harmed);
  }
  const bool copies = size > 1 && size == options_.shard_size.value_or(size);
  if (!std::exchange(run_->has_copies, copies) && copies && form.state)
    run_->started_at = form.state->version.steps;
  std::vector<int64_t> hosts;
  hosts.reserve(size);
  for (const WorkerId worker : form.workers) hosts.push_back(run_->processes.at(worker).slot / 2);
  std::set<int64_t> held;
  for (int64_t rank = 0; rank < size; ++rank) {
    Process& process = run_->processes.at(form.workers[rank]);
    require(!process.doomed_at && !process.worker->in_function(), "a worker is not free to join");
    require(!process.withdrawn, "a worker of a draining node joins a group");
    require(world_.shape.attaches || !process.entered, "a process runs the user's own DDP twice");
    if (std::exchange(process.entered, true)) held.insert(process.worker->steps_held());
    // Each rank has a machine of its own, so that it uses the simulated all-gather.
    const message::Enter enter{
        .generation = form.generation,
        .rank = rank,
        .world_size = size,
        .checkpoints = rank == 0 ? checkpoints_.newest_first() : std::vector<Checkpoint>(),
        .local_world_size = 1,
        .hosts = hosts,
        .state = form.state,
        .shard_size = options_.shard_size};
    send(form.workers[rank], enter);
  }
  if (held.size() > 1) ++world_.tally["survivors that disagree"];
}

void Simulation::execute(const command::Send& send) {
  message::ToWorker message = send.message;
  if (auto* const save = std::get_if<message::Save>(&message)) {
    const SimulatedWorker& worker = *run_->processes.at(send.worker).worker;
    require(!worker.in_function() && !worker.saving(), "a busy worker saves");
    save->name = checkpoint_name(generation_, 90'000'000 + (tick_ * 10) + (save->round % 10));
    if (checkpoints_.latest()) save->stored = checkpoints_.newest_first().front().state.version;
    ++world_.tally[run_->coordinator.state() == JobState::kWaiting ? "a save to wait"
                                                                   : "a save to end"];
  }
  this->send(send.worker, std::move(message));
}

void Simulation::execute(const command::Tolerate& tolerate) {
  const int64_t failures = run_->coordinator.failures();
  require(failures <= run_->faults, "more failures are counted than have happened");
  require(failures <= options_.max_failures, "a failure beyond the budget is tolerated");
  for (const char* limit : {"heartbeat_timeout", "progress_timeout"}) {
    if (tolerate.cause.find(limit) != std::string::npos) ++world_.tally[limit];
  }
}

void Simulation::execute(const command::Finish& finish) {
  run_->outcome = finish.outcome;
  for (const auto& [id, process] : run_->processes) {
    require(process.doomed_at.has_value(), "a worker outlives the run");
  }
  require((finish.outcome == Outcome::kFinished) == result_.has_value(), "the outcome is untrue");
  if (finish.outcome == Outcome::kStopped) {
    require(run_->stops > 0, "the run stops unasked");
    ++world_.tally["a stopped run"];
  } else if (finish.outcome == Outcome::kFailed) {
    const int64_t failures = run_->coordinator.failures();
    require(run_->save_failed || (failures > options_.max_failures && failures <= run_->faults),
            "the run fails within its budget");
    ++world_.tally["a failed run"];
  }
}

}  // namespace headrace::train::simulation
