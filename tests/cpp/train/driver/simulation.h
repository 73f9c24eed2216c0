#pragma once

#include <cstdint>
#include <deque>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "simulated_worker.h"
#include "train/checkpoint/retention.h"
#include "train/driver/coordinator.h"
#include "train/metrics/history.h"
#include "train/shards/shard_parts.h"

namespace headrace::train::simulation {

inline constexpr int64_t kShardedSlowness = 4;

/// Messages that are delayed, but keep their order.
template <typename Message>
class DelayedQueue {
 public:
  void post(int64_t due, Message message) { queue_.emplace_back(due, std::move(message)); }
  [[nodiscard]] bool empty() const { return queue_.empty(); }

  std::optional<Message> take(int64_t tick) {
    if (queue_.empty() || queue_.front().first > tick) return std::nullopt;
    std::optional<Message> message = std::move(queue_.front().second);
    queue_.pop_front();
    return message;
  }

 private:
  std::deque<std::pair<int64_t, Message>> queue_;
};

/// One job under the real coordinator, workers and contexts. It plays the driver's event loop, the
/// machine and the faults, all from a seed. A run that is stopped or fails is started again on the
/// same storage.
class Simulation {
 public:
  /// With `max_workers`, it has nearly that many, and otherwise a few.
  Simulation(uint64_t seed, Tally& tally, std::optional<int64_t> max_workers = {});

  /// Gives the job a sharded model. Call it before `run`.
  void shard();

  /// Runs the job to its end. Throws std::logic_error when an invariant is broken.
  void run();

  [[nodiscard]] std::string describe() const { return world_.shape.describe(); }

 private:
  struct Process {
    std::unique_ptr<SimulatedWorker> worker;
    int64_t slot = 0;
    DelayedQueue<message::ToWorker> to_worker;
    DelayedQueue<message::FromWorker> from_worker;
    int64_t silent_until = 0;
    int64_t seems_hung_until = -1;  ///< The driver hears late that a wait has ended.
    bool faulted = false;
    bool entered = false;
    bool withdrawn = false;
    std::optional<int64_t> doomed_at;   ///< When the coordinator's kill takes effect.
    std::optional<int64_t> noticed_at;  ///< Once it is dead: when the driver can tell.
  };

  /// Makes a job of one worker, which no fault strikes.
  Simulation(const Shape& shape, Tally& tally);

  void run_to_the_end();
  void start_driver();
  void inject_fault();
  void harm(Process& process);
  void kill(Process& process);
  void set_capacity(int64_t workers);
  void run_process(Process& process, bool leap);
  void check_message(const Process& process, const message::FromWorker& from_worker);
  void end_undetectable_hangs();
  void listen(bool leap);
  void handle(WorkerId id, const message::FromWorker& from_worker);
  void send(WorkerId id, message::ToWorker message);

  void execute(const command::Launch& launch);
  void execute(const command::Kill& kill);
  void execute(const command::Form& form);
  void execute(const command::Send& send);
  void execute(const command::Tolerate& tolerate);
  void execute(const command::Finish& finish);
  void execute(const command::Explain& /*explain*/) {}

  void check_resume_point(int64_t steps);
  void check_shards_resume_point(int64_t steps);
  void check_capacity();
  void check_state() const;
  void check_history(const History& expected) const;
  [[nodiscard]] int64_t steps_stored() const;
  [[nodiscard]] int64_t max_steps_held(bool only_living) const;
  int64_t due() { return tick_ + world_.draw(0, max_delay_); }

  World world_;
  FitOptions options_;
  CheckpointIndex checkpoints_;
  ShardParts shard_parts_;
  History history_;
  int64_t max_delay_ = 0;
  double fault_rate_ = 0;
  double checkpoint_seconds_ = std::numeric_limits<double>::infinity();
  int64_t capacity_ = 0;
  int64_t generation_ = 0;

  int64_t tick_ = 0;
  double now_ = 0;
  int64_t moved_at_ = 0;
  int64_t disturbed_at_ = 0;
  std::optional<std::string> result_;

  /// What does not outlast a driver.
  struct Run {
    Coordinator coordinator;
    std::map<WorkerId, Process> processes;
    int64_t world_size = 0;
    int64_t faults = 0;
    /// By generation, the faults before it whose workers were gone by then. A group in which the
    /// shards have neither twins nor copies has no entry.
    std::map<int64_t, int64_t> earlier_faults;
    int64_t departed_after = 0;  ///< The generation after which a sound worker was last let go.
    /// The steps of the last checkpoint that a group has read, or at which the copies began.
    int64_t started_at = 0;
    bool has_copies = false;
    int64_t stops = 0;
    std::optional<double> stopped_at;
    bool known_to_attach = false;
    bool save_failed = false;
    bool resumed = false;  ///< Whether this generation has sent `Resumed`.
    std::optional<Outcome> outcome;
  };
  std::optional<Run> run_;
};

}  // namespace headrace::train::simulation
