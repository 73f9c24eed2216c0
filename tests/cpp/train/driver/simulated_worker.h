#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "train/worker/driver_client.h"
#include "train/worker/worker_state.h"
#include "turn_thread.h"
#include "world.h"

namespace headrace::train::simulation {

/// Runs the real worker and context with the toy function, a small piece at a time. It plays the
/// worker's socket, its network and its checkpoint thread.
class SimulatedWorker : private Machine {
 public:
  /// Where the training thread has stopped.
  enum class Task : uint8_t {
    kAwaitDriver,
    kPrepare,
    kWrite,
    kCollective,
    kOwnCollective,
    kCompute,
    kUpdate,
    kLeave,
    kExit,
  };

  /// Every exception that the simulator causes begins with this.
  static constexpr std::string_view kInjected = "injected exception ";

  explicit SimulatedWorker(World& world);
  ~SimulatedWorker() override { end_thread(); }
  SimulatedWorker(const SimulatedWorker&) = delete;
  SimulatedWorker& operator=(const SimulatedWorker&) = delete;

  // These play the link's thread, which also runs while the function hangs.

  void take(message::ToWorker message);
  void beat();

  /// Gives the training thread its turn, if it can go on. Returns whether it made progress.
  bool work();

  // These are the faults.

  [[nodiscard]] bool can_raise() const;
  void raise();
  [[nodiscard]] bool can_hang() const;
  void hang(bool spinning);
  void end_hang() { hung_ = false; }
  void die();

  [[nodiscard]] Task task() const { return task_; }
  [[nodiscard]] bool hung() const { return hung_; }
  [[nodiscard]] bool saving() const { return saving_; }
  [[nodiscard]] bool in_function() const { return attempt_.running; }
  [[nodiscard]] bool aborted() const { return attempt_.aborted; }
  [[nodiscard]] bool waiting() const { return task_ == Task::kCollective; }
  [[nodiscard]] int64_t generation() const { return attempt_.enter.generation; }
  [[nodiscard]] int64_t updates() const { return updates_; }

  /// Whether it looks like a hung worker to the driver, as it waits in the function's own code.
  [[nodiscard]] bool seems_hung() const { return task_ == Task::kOwnCollective || attempt_.freed; }

  /// Returns the steps in the newest state that it has, or has said that it has.
  [[nodiscard]] int64_t steps_held() const { return steps_held_; }

  /// Whether it has left a function without the last step that it had committed, for no reason.
  [[nodiscard]] bool dropped_a_step() const { return dropped_a_step_; }

  /// Whether a copy of a shard has other state too, which may be older than the snapshot's.
  [[nodiscard]] bool copied_more_than_shards() const;

  std::vector<message::FromWorker> from_worker;

 private:
  class Link;
  class Writes;

  struct Attempt {
    message::Enter enter;
    bool running = false;
    bool aborted = false;
    bool returned = false;
    bool may_drop_steps = false;
    bool freed = false;  ///< An interrupt has ended a wait.
    bool aborted_before_update = false;
    int64_t rounds = 0;
    int64_t own_rounds = 0;
  };

  void compute() override { stop_at(Task::kCompute, 1); }
  void update() override;
  std::vector<std::string> own_all_gather(std::string_view bytes) override;
  void note_steps(int64_t steps) override;
  [[nodiscard]] std::string scratch_folder() const override;

  void serve();
  void end_thread();
  void sent(const message::FromWorker& message);
  void interrupt();
  [[nodiscard]] std::exception_ptr new_exception();

  /// Ends the training thread's turn, until up to `max_ticks` have passed and `ready` is true.
  void stop_at(Task task, int64_t max_ticks, std::function<bool()> ready = {});
  std::vector<std::string> all_gather(Task task, std::deque<Collective>& collectives, int64_t round,
                                      std::string_view bytes);
  [[nodiscard]] bool has_twins() const;
  Group& group() { return world_.groups[generation()]; }

  World& world_;
  DriverClient* client_ = nullptr;
  const WorkerState* state_ = nullptr;  ///< It is valid as long as `client_` is.
  Task task_ = Task::kAwaitDriver;
  int64_t delay_ = 0;  ///< Ticks until the task can end.
  std::function<bool()> ready_;
  std::exception_ptr to_throw_;  ///< The training thread throws it at its next turn.
  Collective* collective_ = nullptr;
  std::deque<std::function<void()>> writes_;
  int64_t write_delay_ = 0;

  Attempt attempt_;
  bool saving_ = false;
  bool asleep_ = false;
  bool hung_ = false;
  bool dead_ = false;
  int64_t updates_ = 0;
  int64_t steps_held_ = 0;
  bool dropped_a_step_ = false;
  TurnThread thread_;
};

}  // namespace headrace::train::simulation
