#include "simulation.h"

#include <algorithm>
#include <limits>
#include <set>
#include <stdexcept>

namespace headrace::train::simulation {
namespace {

using Task = ModelWorker::Task;

constexpr double kTickSeconds = 0.05;
constexpr int64_t kFaultyTicks = 250;
constexpr int64_t kMaxTicks = 2500;

/// After this long without activity only the half-hour timeouts are left, so the clock jumps ahead.
constexpr int64_t kStillTicks = 90;
constexpr double kLeapSeconds = 300;

void require(bool kept, const char* otherwise) {
  if (!kept) throw std::logic_error(otherwise);
}

}  // namespace

Simulation::Simulation(uint64_t seed, Tally& tally, std::optional<int64_t> max_workers)
    : world_{Random(make_key(seed)), tally},
      checkpoints_(options_),
      max_delay_(world_.draw(0, 5)),
      fault_rate_(world_.random.uniform(0.01, 0.15)) {
  world_.attaches = world_.chance(0.75);
  world_.raises_on_lost_peer = world_.chance(0.3);
  world_.schedule = {.rows = world_.draw(30, 50),
                     .global_batch_size = world_.draw(4, 9),
                     .lanes = world_.draw(1, 3)};
  options_.min_workers = world_.draw(1, 3);
  options_.max_workers = options_.min_workers + (world_.chance(0.3) ? 0 : world_.draw(1, 3));
  if (max_workers) {
    options_.min_workers += *max_workers - options_.max_workers;
    options_.max_workers = *max_workers;
    world_.schedule.rows *= *max_workers / 4;
    world_.schedule.global_batch_size *= *max_workers / 4;
  }
  options_.max_failures = world_.chance(0.3) ? world_.draw(0, 3) : 1000;
  options_.heartbeat_timeout_seconds = 1;
  options_.grace_seconds = 1;
  if (world_.chance(0.6)) options_.progress_timeout_seconds = 2;
  capacity_ = world_.draw(options_.min_workers, options_.max_workers);
}

void Simulation::run() {
  for (start_driver(); !run_->processes.empty() || run_->outcome != Outcome::kFinished; ++tick_) {
    require(tick_ < kMaxTicks, "the job makes no progress, though the faults have ceased");
    if (run_->outcome && run_->processes.empty()) start_driver();
    if (tick_ < kFaultyTicks && !run_->outcome && world_.chance(fault_rate_)) inject_fault();
    if (tick_ == kFaultyTicks) set_capacity(std::max(capacity_, options_.min_workers));

    const bool leap = tick_ - moved_at_ > kStillTicks;
    if (leap) end_undetectable_hangs();
    for (auto& [id, process] : run_->processes) run_process(process, leap);
    listen(leap);
    now_ += leap ? kLeapSeconds : kTickSeconds;
    for (const Command& command : run_->coordinator.decide(now_)) {
      require(!run_->outcome, "a command follows the last");
      moved_at_ = tick_;
      std::visit([this](const auto& it) { this->execute(it); }, command);
    }
    check_capacity();
  }
  check_result(result_);
  require(checkpoints_.latest() && steps_stored() == result_->steps,
          "the last checkpoint is missing");
  check_result(world_.files.at(*checkpoints_.latest()));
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
    ++run_->stops;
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
  const Task task = process.worker.task();
  const int64_t kind = world_.draw(0, 9);
  if (kind < 4) {
    kill(process);
  } else if (kind < 6) {
    process.silent_until =
        kind == 4 ? tick_ + world_.draw(1, 30) : std::numeric_limits<int64_t>::max();
  } else if (kind < 8) {
    // None of the user's code runs in these.
    if (task == Task::kBarrier || task == Task::kIdle) return;
    process.hung = true;
    ++world_.tally[task == Task::kSave ? "a hang in a save" : "a hang"];
  } else {
    if (process.hung || tick_ < process.silent_until || !process.worker.can_raise()) return;
    process.worker.raise();
    run_->save_failed |= task == Task::kSave;
    ++world_.tally[task == Task::kUpdate ? "an exception in an update" : "an exception"];
  }
  process.faulted = true;
  ++run_->faults;
}

void Simulation::kill(Process& process) {
  if (process.noticed_at) return;
  process.worker.die();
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
    const ModelWorker& worker = process.worker;
    if (worker.in_function() && !worker.waiting() && !worker.aborted()) ++busy;
  }
  if (busy < run_->world_size) return;
  for (auto& [id, process] : run_->processes) process.hung &= !process.worker.in_function();
}

// The machine.

void Simulation::run_process(Process& process, bool leap) {
  ModelWorker& worker = process.worker;
  if (process.doomed_at && tick_ >= *process.doomed_at) kill(process);
  if (!process.noticed_at && tick_ >= process.silent_until) {
    while (auto message = process.to_worker.take(tick_)) worker.take(std::move(*message));
    const Task before = worker.task();
    if (!process.hung && worker.work()) moved_at_ = tick_;
    if (before == Task::kUpdate && worker.task() != before && !process.doomed_at) {
      require(worker.generation() == generation_, "two groups commit at once");
    }
    if (worker.task() == Task::kExit) kill(process);
    if (leap || tick_ % 3 == 0) worker.beat();
  }
  for (message::FromWorker& from_worker : worker.from_worker) {
    if (const auto* const resumed = std::get_if<message::Resumed>(&from_worker)) {
      if (!process.doomed_at) check_resume_point(resumed->steps);
    }
    process.from_worker.post(due(), std::move(from_worker));
  }
  worker.from_worker.clear();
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
  if (const auto* it = std::get_if<message::Idle>(&from_worker))
    coordinator.idle(id, it->snapshot_version);
  if (const auto* it = std::get_if<message::Failed>(&from_worker)) coordinator.failed(id, *it);
  if (const auto* it = std::get_if<message::Stored>(&from_worker))
    checkpoints_.add(it->checkpoint, it->parts);
  if (std::holds_alternative<message::Attached>(from_worker)) {
    run_->known_to_attach = true;
    coordinator.attached(id);
  }
  if (std::holds_alternative<message::Returned>(from_worker)) {
    result_ = run_->processes.at(id).worker.state();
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
  run_->processes.emplace(launch.worker, Process{ModelWorker(world_), launch.slot});
}

void Simulation::execute(const command::Kill& kill) {
  // An earlier event of the same poll may have led to a command for a worker that is now gone.
  if (!run_->processes.contains(kill.worker)) return;
  Process& process = run_->processes.at(kill.worker);
  require(!process.doomed_at, "a worker is killed twice");
  // The driver kills a worker that does not exit after `Shutdown`.
  process.doomed_at = kill.gently ? tick_ + 15 : due();
  if (kill.gently) send(kill.worker, message::Shutdown{});
  const bool hurried = result_ || run_->stops > 1 || run_->save_failed;
  if (process.faulted || hurried || !run_->known_to_attach) return;
  require(!process.worker.in_function(), "a sound worker is killed in the function");
  require(process.worker.steps_held() <= std::max(steps_stored(), max_steps_held(false)),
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
  std::set<int64_t> held;
  for (int64_t rank = 0; rank < size; ++rank) {
    Process& process = run_->processes.at(form.workers[rank]);
    require(!process.doomed_at && !process.worker.in_function(), "a worker is not free to join");
    require(!process.withdrawn, "a worker of a draining node joins a group");
    require(world_.attaches || !process.entered, "a process runs the user's own DDP twice");
    if (std::exchange(process.entered, true)) held.insert(process.worker.steps_held());
    message::Enter enter{form.generation, rank, size};
    if (rank == 0) enter.checkpoints = checkpoints_.newest_first();
    send(form.workers[rank], std::move(enter));
  }
  if (held.size() > 1) ++world_.tally["survivors that disagree"];
}

void Simulation::execute(const command::Send& send) {
  message::ToWorker message = send.message;
  if (auto* const save = std::get_if<message::Save>(&message)) {
    require(run_->processes.at(send.worker).worker.task() == Task::kIdle, "a busy worker saves");
    save->name = checkpoint_name(generation_, 90'000'000 + tick_);
    if (checkpoints_.latest()) save->stored = StateVersion{.steps = steps_stored()};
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
  require((finish.outcome == Outcome::kFinished) == (result_ != nullptr), "the outcome is untrue");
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

// These check the invariants.

int64_t Simulation::steps_stored() const {
  return checkpoints_.latest() ? world_.files.at(*checkpoints_.latest())->steps : 0;
}

/// Counts the workers that the coordinator has not killed. It may not know yet that some are dead.
int64_t Simulation::max_steps_held(bool only_living) const {
  int64_t max = 0;
  for (const auto& [id, process] : run_->processes) {
    if (process.doomed_at || (only_living && process.noticed_at)) continue;
    max = std::max(max, process.worker.steps_held());
  }
  return max;
}

void Simulation::check_resume_point(int64_t steps) {
  require(steps >= max_steps_held(true), "a step is redone while a live worker holds it");
  if (steps > steps_stored()) ++world_.tally["a start from memory"];
}

void Simulation::check_capacity() {
  for (const auto& [id, process] : run_->processes) {
    if (process.hung || tick_ < process.silent_until) disturbed_at_ = tick_;
  }
  if (tick_ - disturbed_at_ < 80) return;
  require(std::ssize(run_->processes) <= capacity_, "workers stay beyond the capacity");
}

void Simulation::check_result(const State& state) const {
  const order::Schedule& schedule = world_.schedule;
  int64_t step = world_.epochs * schedule.steps();
  for (const Weights* weights = state.get(); weights->before; weights = weights->before.get()) {
    std::vector<int64_t> positions;
    for (const order::LaneRun& run : weights->rows) {
      for (int64_t item = run.items.begin; item < run.items.end; ++item) {
        positions.push_back((item * schedule.lanes) + run.lane);
      }
    }
    std::ranges::sort(positions);
    int64_t expected = (--step % schedule.steps()) * schedule.global_batch_size;
    const int64_t end = std::min(schedule.rows, expected + schedule.global_batch_size);
    for (const int64_t position : positions) {
      require(position == expected++, "a row is lost or repeated");
    }
    require(expected == end, "a step has too few or too many rows");
  }
  require(step == 0, "the history has too few or too many steps");
}

}  // namespace headrace::train::simulation
