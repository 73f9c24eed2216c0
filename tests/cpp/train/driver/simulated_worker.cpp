#include "simulated_worker.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "train/worker/serve_driver.h"

namespace headrace::train::simulation {
namespace {

/// Unwinds the thread of a dead worker. Each of its waits throws this, and nobody hears from it.
struct Killed {};

}  // namespace

class SimulatedWorker::Link : public DriverLink {
 public:
  explicit Link(SimulatedWorker& worker) : worker_(worker) {}

  void open(DriverClient& client) override { worker_.client_ = &client; }
  void close() override { worker_.client_ = nullptr; }
  void send(const message::FromWorker& message) override { worker_.sent(message); }
  void wait(std::condition_variable& /*changed*/, std::unique_lock<std::mutex>& lock,
            const std::function<bool()>& ready) override {
    lock.unlock();
    worker_.stop_at(Task::kAwaitDriver, 0, ready);
    lock.lock();
  }

 private:
  SimulatedWorker& worker_;
};

class SimulatedWorker::Writes : public WriteQueue {
 public:
  explicit Writes(SimulatedWorker& worker) : worker_(worker) {}
  ~Writes() override { worker_.writes_.clear(); }
  Writes(const Writes&) = delete;
  Writes& operator=(const Writes&) = delete;

  void add(std::function<void()> write) override {
    worker_.writes_.push_back(std::move(write));
    worker_.write_delay_ = worker_.world_.draw(0, 10);
  }
  void finish() override {
    if (worker_.writes_.empty()) return;
    worker_.stop_at(Task::kWrite, 0, [this] { return worker_.writes_.empty(); });
  }

 private:
  SimulatedWorker& worker_;
};

SimulatedWorker::SimulatedWorker(World& world) : world_(world), thread_([this] { serve(); }) {
  thread_.resume();
}

void SimulatedWorker::serve() {
  AllGather network = [this](std::string_view bytes) {
    return all_gather(Task::kCollective, group().headraces, attempt_.rounds++, bytes);
  };
  WorkerProgram program;
  program.prepare = [this](const std::string&, std::optional<int64_t>) {
    stop_at(Task::kPrepare, 8);
  };
  program.connect = [&](const std::shared_ptr<GroupStore>&) { return network; };
  program.enter = [this](const std::shared_ptr<Context>& context) {
    std::string state = train_toy(*context, world_.shape, *this);
    attempt_.returned = true;
    return state;
  };
  program.interrupt = [this] { interrupt(); };
  program.leave = [this] { stop_at(Task::kLeave, 2); };
  try {
    serve_driver(std::make_unique<Link>(*this), program, [this](WorkerState& state) {
      state_ = &state;
      state.checkpointer.make_queue = [this] { return std::make_unique<Writes>(*this); };
      state.renewal_factor = world_.renews_snapshots ? -1 : std::numeric_limits<double>::infinity();
      if (world_.large_state) state.spare_bytes = 0;
    });
  } catch (const Killed&) {
    client_ = nullptr;
  }
  task_ = Task::kExit;
}

void SimulatedWorker::end_thread() {
  dead_ = true;
  if (!thread_.ended()) thread_.resume();
}

void SimulatedWorker::stop_at(Task task, int64_t max_ticks, std::function<bool()> ready) {
  if (dead_) throw Killed();
  task_ = task;
  delay_ = world_.draw(0, max_ticks);
  ready_ = std::move(ready);
  thread_.yield();
  collective_ = nullptr;
  if (dead_) throw Killed();
  if (to_throw_) std::rethrow_exception(std::exchange(to_throw_, nullptr));
}

bool SimulatedWorker::work() {
  if (hung_ || thread_.ended()) return false;
  const bool writes = !writes_.empty();
  if (writes && write_delay_-- <= 0) {
    writes_.front()();
    writes_.pop_front();
  }
  asleep_ = false;
  if (delay_ > 0) return delay_-- > 0;
  asleep_ = !to_throw_ && ready_ && !ready_();
  if (!asleep_) thread_.resume();
  return !asleep_ || writes;
}

void SimulatedWorker::take(message::ToWorker message) {
  if (const auto* const enter = std::get_if<message::Enter>(&message)) attempt_ = {*enter, true};
  attempt_.aborted |= std::holds_alternative<message::Abort>(message);
  attempt_.may_drop_steps |= std::holds_alternative<message::Shutdown>(message);
  saving_ |= std::holds_alternative<message::Save>(message);
  if (client_ != nullptr) client_->receive(std::move(message));
}

void SimulatedWorker::beat() {
  if (client_ == nullptr) return;
  client_->note_asleep(asleep_);
  client_->beat();
}

void SimulatedWorker::sent(const message::FromWorker& message) {
  // Timing reports follow the real clock, so they must not reach the simulation.
  if (dead_ || std::holds_alternative<message::TimingReport>(message)) return;
  if (const auto* const idle = std::get_if<message::Idle>(&message)) {
    const std::vector<Holding>& held = idle->holdings;
    const int64_t steps = held.empty() ? 0 : held.front().version.steps;
    // A worker that is behind gives up its snapshot for a newer one, which may fail to arrive.
    attempt_.may_drop_steps |= world_.shape.sharded || (world_.large_state && held.empty());
    dropped_a_step_ |= std::exchange(steps_held_, steps) > steps && !attempt_.may_drop_steps;
    if (attempt_.running && !attempt_.aborted && !attempt_.returned)
      ++world_.tally["a pause by agreement"];
    attempt_.running = saving_ = false;
  }
  from_worker.push_back(message);
}

bool SimulatedWorker::copied_more_than_shards() const {
  if (client_ == nullptr || state_ == nullptr) return false;
  return std::ranges::any_of(state_->other_snapshots, [](const Snapshot& it) {
    return it.holding().is_copy() &&
           !std::ranges::all_of(infos_of(it.attached->buffers), is_shards_own);
  });
}

bool SimulatedWorker::has_twins() const {
  const message::Enter& enter = attempt_.enter;
  return enter.world_size > enter.shard_size.value_or(enter.world_size);
}

// The function's own code.

void SimulatedWorker::note_steps(int64_t steps) {
  steps_held_ = steps;
  group().attached = true;
  // A twin that cannot tell whether all ranks have the gradients takes the step in case they do.
  if (attempt_.aborted_before_update && has_twins()) return;
  group().steps = std::max(group().steps, steps);
}

void SimulatedWorker::update() {
  attempt_.aborted_before_update = attempt_.aborted;
  stop_at(Task::kUpdate, 1);
  ++updates_;
}

std::string SimulatedWorker::scratch_folder() const {
  return world_.folder.path() + "/scratch";
}

std::vector<std::string> SimulatedWorker::own_all_gather(std::string_view bytes) {
  return all_gather(Task::kOwnCollective, group().users, attempt_.own_rounds++, bytes);
}

std::vector<std::string> SimulatedWorker::all_gather(Task task, std::deque<Collective>& collectives,
                                                     int64_t round, std::string_view bytes) {
  if (dead_) throw Killed();
  const message::Enter& enter = attempt_.enter;
  if (round == std::ssize(collectives)) collectives.emplace_back().parts.resize(enter.world_size);
  Collective& collective = collectives[round];
  collective.parts[enter.rank] = bytes;
  ++collective.arrivals;
  const auto complete = [&] {
    return collective.arrivals == enter.world_size &&
           (collective.cut_off >> (enter.rank % 64) & 1) == 0;
  };
  if (complete() && world_.chance(0.5)) return collective.parts;
  collective_ = &collective;
  stop_at(task, 0, [&] {
    // Headrace can end only its own waits.
    if (complete() || (attempt_.aborted && task == Task::kCollective)) return true;
    return world_.raises_on_lost_peer && group().lost_peer && world_.chance(0.3);
  });
  if (complete()) return collective.parts;
  if (attempt_.aborted && task == Task::kCollective) {
    if (round < 2) ++world_.tally["a transfer cut short"];
    throw Regroup();
  }
  ++world_.tally["an exception caused by a peer's death"];
  if (task == Task::kCollective && has_twins()) ++group().twins_that_raised;
  std::rethrow_exception(new_exception());
}

// Faults.

std::exception_ptr SimulatedWorker::new_exception() {
  return std::make_exception_ptr(
      IoError(std::string(kInjected) + std::to_string(++world_.exceptions)));
}

bool SimulatedWorker::can_raise() const {
  return !hung_ && (task_ == Task::kPrepare || task_ == Task::kCompute || task_ == Task::kUpdate ||
                    (task_ == Task::kWrite && saving_));
}

void SimulatedWorker::raise() {
  // Weights that are half updated are of no use, so only the last full snapshot is left.
  attempt_.may_drop_steps |= task_ == Task::kUpdate;
  to_throw_ = new_exception();
  thread_.resume();
}

/// None of the user's code runs while the worker is idle, or waits for the others to return.
bool SimulatedWorker::can_hang() const {
  return in_function() ? !attempt_.returned : task_ != Task::kAwaitDriver;
}

void SimulatedWorker::hang(bool spinning) {
  hung_ = true;
  asleep_ = !spinning;
}

void SimulatedWorker::interrupt() {
  if (!world_.interruptible || (task_ != Task::kOwnCollective && task_ != Task::kCompute)) return;
  ++world_.tally["an interrupted function"];
  to_throw_ = std::make_exception_ptr(Regroup());
  attempt_.freed = true;
  hung_ = false;
}

void SimulatedWorker::die() {
  if (!writes_.empty()) ++world_.tally["a checkpoint left half written"];
  if (in_function()) group().lost_peer = true;
  if (collective_ != nullptr) collective_->cut_off |= world_.random.bits();
  end_thread();
}

}  // namespace headrace::train::simulation
