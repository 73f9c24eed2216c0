#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "train/driver/flat_map.h"
#include "train/driver/group_plan.h"
#include "train/ipc/messages.h"
#include "train/job_state.h"

namespace headrace::train {

using WorkerId = int64_t;

enum class Outcome : uint8_t { kFinished, kStopped, kFailed };

namespace command {

/// Starts a worker. `slot` is the lowest number that no other living worker has, and decides
/// which GPU it gets.
struct Launch {
  WorkerId worker;
  int64_t slot;
};

/// Ends a worker. The driver must call `lost` once it is gone.
struct Kill {
  WorkerId worker;
  bool gently = false;  ///< The worker is not busy, so it can be asked to exit by itself.
  std::string notice;   ///< Tells the user why, unless a `Tolerate` or a `Finish` does.
};

/// Starts a generation with these workers, in rank order.
struct Form {
  int64_t generation;
  std::vector<WorkerId> workers;
  /// The newest state that they make whole. If it is not sharded, rank 0 has it.
  std::optional<Holding> state;
  int64_t ranks_per_slice = 1;
  int64_t shard_steps = 0;  ///< The steps of the newest shard that any idle worker has.
};

/// Tells the user why the run waits.
struct Explain {
  std::string text;
};

struct Send {
  WorkerId worker;
  message::ToWorker message;
};

/// Announces a failure from which the run will recover.
struct Tolerate {
  std::string cause;
};

/// The last command. A `Kill` has already been issued for every worker.
struct Finish {
  Outcome outcome;
  std::string cause;
  std::string exception;
};

}  // namespace command

using Command = std::variant<command::Launch, command::Kill, command::Form, command::Send,
                             command::Tolerate, command::Finish, command::Explain>;

/// Decides which workers train. It is a state machine without I/O: the driver passes it events, and
/// `decide` returns commands.
///
/// It takes no part in steps. Workers commit steps by themselves, and say what they hold when
/// they leave a group. The next group starts from the newest state of which they have every shard.
class Coordinator {
 public:
  /// Of `options` it uses the worker counts, the failure budget and the time limits.
  Coordinator(const FitOptions& options, int64_t capacity, int64_t first_generation);

  // These are the events. Each worker's must be passed in the order in which it sent them.

  void heartbeat(WorkerId worker, const message::Heartbeat& beat);
  void idle(WorkerId worker, const message::Idle& idle);
  void launched(WorkerId worker, const std::string& host);
  void attached(WorkerId worker);
  void failed(WorkerId worker, const message::Failed& failure);
  void returned(WorkerId worker);
  void lost(WorkerId worker, const std::string& how);
  void set_capacity(int64_t workers) { capacity_ = workers; }

  /// Makes a worker leave at the end of a step. It no longer counts towards the capacity.
  void withdraw(WorkerId worker);
  [[nodiscard]] bool withdrawn(WorkerId worker) const;
  void stop();

  /// Fails the run for a cause outside the workers, such as a storage error.
  void give_up(const std::string& cause);

  /// Call this after passing events, and several times within the shortest timeout. `now` is in
  /// seconds, and is taken as the time of those events.
  std::vector<Command> decide(double now);

  /// Whether the driver should still act on the worker's messages. A killed worker is ignored,
  /// unless its group has returned: its part of the last checkpoint may arrive after rank 0's
  /// value.
  [[nodiscard]] bool accepts_messages_from(WorkerId worker) const;
  [[nodiscard]] int64_t generation() const { return generation_; }
  [[nodiscard]] int64_t capacity() const { return capacity_; }
  [[nodiscard]] int64_t failures() const { return failures_; }

  /// Returns the training workers, by rank. It is empty while there is no group, or the group is
  /// broken.
  [[nodiscard]] std::vector<WorkerId> group() const;

  [[nodiscard]] JobState state() const;

 private:
  enum class Phase : uint8_t { kStarting, kIdle, kRunning, kSaving, kDying };

  struct Member {
    int64_t slot = 0;
    Phase phase = Phase::kStarting;
    std::optional<int64_t> rank;  ///< Its rank in the latest generation.
    std::string host;
    std::vector<Holding> holdings;
    bool fresh = false;  ///< It has sent a message since the last `decide`.
    std::optional<double> heard_at;
    std::optional<double> busy_since;  ///< When it began to start up or to save.
    /// While it stays in a broken group: when it was last seen to work, and last interrupted.
    double working_at = 0;
    double interrupted_at = 0;
    bool responsive = true;
    bool leaving = false;
    bool finished = false;  ///< It was in the group that returned.
    bool device_lost = false;
    message::Heartbeat beat;

    [[nodiscard]] bool must_stop() const { return leaving || device_lost; }
  };

  /// An exception, and how far its worker and the run had got.
  struct Raised {
    message::Failed failure;
    int64_t epoch = 0;
    int64_t steps = 0;
    int64_t reports = 0;
    int64_t max_steps = 0;

    [[nodiscard]] bool repeats(const Raised& earlier) const;
  };

  /// The failures of one generation, which count as one. An exception may only be the effect of a
  /// peer's death that is not yet known, so it is classified after a short delay.
  struct Incident {
    std::string cause;
    std::optional<Raised> raised;
    std::optional<double> since;
  };

  struct PendingFinish {
    command::Finish finish;
    std::optional<double> since;
  };

  Member* member(WorkerId worker);
  [[nodiscard]] int64_t count(Phase phase) const;

  /// The most workers that a group may have now, and the fewest. Both are whole units.
  [[nodiscard]] int64_t wanted() const;
  [[nodiscard]] int64_t needed() const;
  [[nodiscard]] std::string label_of(const Member& member) const;

  struct IdleWorkers {
    std::vector<Candidate> candidates;  ///< Those that have most of `state` come first.
    std::optional<Holding> state;       ///< The newest that they make whole.
  };
  [[nodiscard]] IdleWorkers idle_workers() const;

  void kill(WorkerId worker, Member& member, std::string notice = {});
  void kill_all(Phase phase);
  void send_to_running(const message::ToWorker& message);
  void record_failure(const Member& member, std::string cause, std::optional<Raised> raised);
  void break_group();
  void end(Outcome outcome, std::string cause = {}, std::string exception = {});

  void check_heartbeats(double now);
  void check_busy_timeouts(double now);
  void check_progress(double now);
  void check_stragglers(double now);
  void classify_failure(double now);
  void resize_group(double now);
  void wind_down(double now);
  void launch_missing();

  // coordinator_groups.cpp implements these and `idle_workers`.
  bool stop_leavers();
  void explain_wait();
  void start_group(const IdleWorkers& idle, int64_t size);
  void form();
  bool save_first();

  FitOptions options_;
  int64_t capacity_;
  int64_t generation_;
  FlatMap<Member> members_;
  WorkerId next_worker_ = 0;
  std::vector<Command> commands_;

  bool attached_ = false;  ///< The function attaches, so survivors carry its state.
  bool formed_ = false;
  int64_t world_size_ = 0;
  bool pausing_ = false;
  bool broken_ = false;
  bool blamed_ = false;  ///< This generation's failure has been counted.
  std::optional<double> broken_since_;
  std::optional<double> shrinking_since_;
  bool active_ = true;  ///< Some worker has made progress since the last `decide`.
  double active_at_ = 0;

  int64_t failures_ = 0;
  int64_t max_steps_ = 0;
  std::optional<Incident> incident_;
  std::optional<Raised> last_raised_;
  std::optional<StateVersion> saved_;  ///< It is set once the workers have been asked to save.
  int64_t save_rounds_ = 0;
  int64_t fewest_workers_ = 0;                     ///< See `message::Idle`.
  int64_t smallest_group_ = options_.max_workers;  ///< Of those that have taken a step.
  bool explained_ = false;
  std::optional<PendingFinish> finishing_;
  bool asked_to_stop_ = false;
  bool skip_final_save_ = false;
  bool done_ = false;
};

}  // namespace headrace::train
