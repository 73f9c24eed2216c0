#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/random.h"
#include "order/schedule.h"
#include "train/checkpoint/retention.h"
#include "train/ipc/messages.h"

namespace headrace::train::simulation {

/// Stands for a model's weights: it says which rows have gone into them, step by step.
struct Weights {
  std::shared_ptr<const Weights> before;
  int64_t steps = 0;
  std::vector<order::LaneRun> rows;  ///< Of the last step, from all ranks.
};
using State = std::shared_ptr<const Weights>;

inline std::optional<StateVersion> version_of(const State& state) {
  return state ? std::optional(StateVersion{.steps = state->steps}) : std::nullopt;
}

/// One collective. Each rank sees it complete in its own time, or never.
struct Collective {
  int64_t arrivals = 0;
  uint64_t cut_off = 0;  ///< A bit for each rank that a dead rank's part did not reach.
  bool pause = false;
  State state;  ///< Rank 0's.
  std::vector<order::LaneRun> rows;
};

struct Group {
  std::deque<Collective> collectives;
  bool lost_peer = false;
};

/// How often each case came up, by name.
using Tally = std::map<std::string, int64_t>;

/// What the workers of one schedule share.
struct World {
  Random random;
  Tally& tally;
  bool attaches = true;
  bool raises_on_lost_peer =
      false;  ///< Whether a collective may raise when a peer dies, as Gloo's do.
  order::Schedule schedule;
  int64_t epochs = 3;
  std::map<int64_t, Group> groups;     ///< By generation.
  std::map<std::string, State> files;  ///< By checkpoint, complete or not.
  int64_t exceptions = 0;

  int64_t draw(int64_t min, int64_t max) {
    return min + static_cast<int64_t>(random.below(max - min + 1));
  }
  bool chance(double probability) { return random.uniform() < probability; }
};

/// The worker's side of the protocol, as `run_worker` speaks it, a small piece at a time.
class ModelWorker {
 public:
  enum class Task : uint8_t {
    kPrepare,
    kIdle,
    kSave,
    kTransfer,
    kAttach,
    kCompute,
    kReduce,
    kUpdate,
    kBarrier,
    kAwaitAbort,
    kLeave,
    kExit,
  };

  explicit ModelWorker(World& world) : world_(world) { begin(Task::kPrepare, 8); }

  /// Models the thread of `DriverClient`, which also runs while the function hangs.
  void take(message::ToWorker message) {
    if (std::holds_alternative<message::Pause>(message)) {
      asked_to_pause_ = true;
    } else if (std::holds_alternative<message::Abort>(message)) {
      aborted_ = true;
    } else {
      if (std::holds_alternative<message::Enter>(message)) asked_to_pause_ = aborted_ = false;
      inbox_.push_back(std::move(message));
    }
  }

  void beat() {
    const int64_t steps = state_ ? state_->steps : 0;
    from_worker.emplace_back(message::Heartbeat{.generation = enter_.generation,
                                                .activity = activity_,
                                                .waiting = waiting(),
                                                .epoch = steps / world_.schedule.steps(),
                                                .steps = world_.attaches ? steps : 0});
  }

  /// Models the training thread. Returns whether it made progress.
  bool work() {
    if (writing_ && world_.chance(0.15)) finish_writing();
    if (delay_ > 0) return delay_-- > 0;
    if (in_collective()) return wait_for_collective();
    if (task_ == Task::kIdle) return execute();
    if (task_ == Task::kAwaitAbort && !aborted_ && inbox_.empty()) return false;
    finish_task();
    return true;
  }

  [[nodiscard]] bool can_raise() const {
    return task_ == Task::kPrepare || task_ == Task::kSave || task_ == Task::kCompute ||
           task_ == Task::kUpdate;
  }

  void raise() {
    if (in_function()) beat();
    from_worker.emplace_back(message::Failed{"exception " + std::to_string(++world_.exceptions)});
    // Weights that are half updated are of no use, so only the last copy is left.
    if (task_ == Task::kUpdate) state_ = last_snapshot_;
    in_function() ? begin(Task::kAwaitAbort, 0) : rest();
  }

  void die() {
    if (writing_) ++world_.tally["a checkpoint left half written"];
    if (!in_function()) return;
    group().lost_peer = true;
    if (in_collective()) group().collectives[round_].cut_off |= world_.random.bits();
  }

  [[nodiscard]] Task task() const { return task_; }
  [[nodiscard]] bool in_function() const { return task_ > Task::kSave && task_ < Task::kExit; }
  [[nodiscard]] bool aborted() const { return aborted_; }
  [[nodiscard]] int64_t generation() const { return enter_.generation; }
  [[nodiscard]] const State& state() const { return state_; }

  /// The library cannot see a wait in the user's own all-reduce, nor end it.
  [[nodiscard]] bool waiting() const {
    return in_collective() && (world_.attaches || task_ != Task::kReduce);
  }

  /// Returns the steps in the newest state that it could pass to a new group.
  [[nodiscard]] int64_t steps_held() const {
    const State& best = in_function() && state_ ? state_ : last_snapshot_;
    return world_.attaches && best ? best->steps : 0;
  }

  std::vector<message::FromWorker> from_worker;

 private:
  Group& group() { return world_.groups[enter_.generation]; }

  [[nodiscard]] bool in_collective() const {
    return task_ == Task::kTransfer || task_ == Task::kAttach || task_ == Task::kReduce ||
           task_ == Task::kBarrier;
  }

  void begin(Task task, int64_t max_ticks) {
    task_ = task;
    delay_ = world_.draw(0, max_ticks);
  }

  void rest() {
    from_worker.emplace_back(message::Idle{version_of(last_snapshot_)});
    begin(Task::kIdle, 0);
  }

  bool execute() {
    if (inbox_.empty()) return false;
    const message::ToWorker message = std::move(inbox_.front());
    inbox_.pop_front();
    if (const auto* const it = std::get_if<message::Enter>(&message)) {
      enter(*it);
    } else if (const auto* const save = std::get_if<message::Save>(&message)) {
      save_ = *save;
      begin(Task::kSave, 10);
    } else {
      begin(Task::kExit, 0);
    }
    return true;
  }

  void enter(const message::Enter& message) {
    enter_ = message;
    round_ = -1;
    written_ = 0;
    state_ = nullptr;
    pausing_ = false;
    State start = last_snapshot_;
    if (!message.checkpoints.empty()) {
      const Checkpoint& newest = message.checkpoints.front();
      latest_ = newest.state.version;
      if (version_of(last_snapshot_) < latest_) start = world_.files.at(newest.name);
      if (start != last_snapshot_) ++world_.tally["a start from a checkpoint"];
    }
    if (message.rank == 0) {
      if (world_.attaches) last_snapshot_ = start;
      from_worker.emplace_back(message::Resumed{.steps = start ? start->steps : 0});
    }
    Collective& collective = arrive(Task::kTransfer, 4);
    if (message.rank == 0) collective.state = start;
  }

  Collective& arrive(Task task, int64_t max_ticks) {
    begin(task, max_ticks);
    std::deque<Collective>& collectives = group().collectives;
    if (++round_ == std::ssize(collectives)) collectives.emplace_back();
    Collective& collective = collectives[round_];
    ++collective.arrivals;
    collective.pause |= asked_to_pause_;
    return collective;
  }

  bool wait_for_collective() {
    const Collective& collective = group().collectives[round_];
    const bool complete = collective.arrivals == enter_.world_size;
    if (complete && (collective.cut_off >> (enter_.rank % 64) & 1) == 0) {
      ++activity_;
      pausing_ |= collective.pause;
      finish_collective(collective);
    } else if (aborted_ && waiting()) {
      if (task_ == Task::kTransfer) ++world_.tally["a transfer cut short"];
      begin(Task::kLeave, 2);
    } else if (world_.raises_on_lost_peer && group().lost_peer && world_.chance(0.3)) {
      ++world_.tally["an exception caused by a peer's death"];
      raise();
    } else {
      return false;
    }
    return true;
  }

  void finish_collective(const Collective& collective) {
    if (task_ == Task::kTransfer) {
      state_ = collective.state;
      if (!world_.attaches) return begin_training();
      if (state_) last_snapshot_ = state_;
      from_worker.emplace_back(message::Attached{});
      arrive(Task::kAttach, 1);
    } else if (task_ == Task::kAttach) {
      begin_training();
    } else if (task_ == Task::kReduce) {
      begin(Task::kUpdate, 1);
    } else {
      if (enter_.rank == 0) from_worker.emplace_back(message::Returned{});
      begin(Task::kAwaitAbort, 0);
    }
  }

  void begin_training() {
    if (!state_) state_ = std::make_shared<Weights>();
    if (world_.attaches) last_snapshot_ = state_;
    next_batch(/*may_pause=*/false);
  }

  void next_batch(bool may_pause) {
    ++activity_;
    if (state_->steps == world_.epochs * world_.schedule.steps()) {
      if (world_.attaches && enter_.rank == 0 && latest_ != version_of(state_)) write_own_name();
      finish_writing();
      arrive(Task::kBarrier, 1);
    } else if (aborted_ || (may_pause && pausing_)) {
      if (!aborted_) ++world_.tally["a pause by agreement"];
      if (!aborted_ && !world_.attaches) finish_writing();
      begin(Task::kLeave, 2);
    } else {
      begin(Task::kCompute, 1);
    }
  }

  void offer_gradients() {
    order::Schedule mine = world_.schedule;
    mine.rank = enter_.rank;
    mine.world_size = enter_.world_size;
    Collective& collective = arrive(Task::kReduce, 1);
    for (const order::LaneRun& run : mine.slice(state_->steps % mine.steps()))
      collective.rows.push_back(run);
  }

  void commit() {
    state_ = std::make_shared<Weights>(
        Weights{state_, state_->steps + 1, group().collectives[round_].rows});
    const bool epoch_ends = state_->steps % world_.schedule.steps() == 0;
    if (epoch_ends && world_.attaches) last_snapshot_ = state_;
    if (epoch_ends && (enter_.rank == 0 || !world_.attaches)) write_own_name();
    next_batch(/*may_pause=*/world_.attaches || epoch_ends);
  }

  void finish_task() {
    if (task_ == Task::kCompute) return offer_gradients();
    if (task_ == Task::kUpdate) return commit();
    if (task_ == Task::kAwaitAbort) return begin(Task::kLeave, 2);
    if (task_ == Task::kLeave && world_.attaches && state_) last_snapshot_ = state_;
    if (task_ == Task::kSave) {
      const std::optional<StateVersion> version = version_of(last_snapshot_);
      if (version != save_.stored && version != latest_) write(last_snapshot_, save_.name);
      finish_writing();
    }
    rest();
  }

  void write_own_name() { write(state_, checkpoint_name(enter_.generation, written_++)); }

  void write(const State& state, const std::string& name) {
    finish_writing();
    latest_ = version_of(state);
    world_.files[name] = state;
    writing_ = {{.name = name, .state = {.version = *latest_}},
                world_.attaches ? 1 : enter_.world_size};
  }

  void finish_writing() {
    if (writing_) from_worker.emplace_back(*std::exchange(writing_, std::nullopt));
  }

  World& world_;
  Task task_ = Task::kPrepare;
  int64_t delay_ = 0;  ///< Ticks until the task can end.
  std::deque<message::ToWorker> inbox_;
  bool asked_to_pause_ = false;
  bool aborted_ = false;
  int64_t activity_ = 0;

  message::Enter enter_;
  int64_t round_ = 0;
  bool pausing_ = false;
  State state_;          ///< Within the function.
  State last_snapshot_;  ///< The copy that outlasts an attempt.

  message::Save save_;
  int64_t written_ = 0;
  std::optional<StateVersion> latest_;
  std::optional<message::Stored> writing_;
};

}  // namespace headrace::train::simulation
