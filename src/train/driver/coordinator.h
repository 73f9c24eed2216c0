#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "train/driver/flat_map.h"
#include "train/ipc/messages.h"

namespace headrace::train {

using WorkerId = int64_t;

enum class Outcome : uint8_t { kFinished, kStopped, kFailed };

namespace command {

/// `slot` is the lowest number that no other living worker has, such as a GPU's index.
struct Launch {
  WorkerId worker;
  int64_t slot;
};

/// The coordinator expects `lost` in answer.
struct Kill {
  WorkerId worker;
  bool gently = false;  ///< It is not busy, and may be left to exit by itself.
};

/// Start a generation with these workers, by rank. Rank 0 holds the latest state.
struct Form {
  int64_t generation;
  std::vector<WorkerId> workers;
};

struct Send {
  WorkerId worker;
  message::ToWorker order;
};

/// The run goes on after this failure.
struct Tolerate {
  std::string cause;
};

/// The last command. Every worker has been told to die.
struct Finish {
  Outcome outcome;
  std::string cause;
  std::string exception;
};

}  // namespace command

using Command = std::variant<command::Launch, command::Kill, command::Form, command::Send,
                             command::Tolerate, command::Finish>;

/// Decides who trains. A pure state machine: it is told events, and `decide` says what to do.
///
/// Steps are not its business. Workers commit them by themselves, and tell it how far they got when
/// they leave a group. The next group starts from whoever got furthest.
class Coordinator {
 public:
  /// Of `options` it uses the worker counts, the failure budget and the time limits.
  Coordinator(const FitOptions& options, int64_t capacity, int64_t first_generation);

  // Events. Each worker's come in the order in which it sent them.

  void heard(WorkerId worker, const message::Heartbeat& beat);
  void idle(WorkerId worker, std::optional<StateVersion> held);
  void attached(WorkerId worker);
  void failed(WorkerId worker, const message::Failed& failure);
  void returned(WorkerId worker);
  void lost(WorkerId worker, const std::string& how);
  void set_capacity(int64_t workers) { capacity_ = workers; }

  /// The worker must go at a step's edge. It no longer counts towards the capacity.
  void withdraw(WorkerId worker);
  void stop();

  /// For a failure that is no worker's, such as the storage's.
  void give_up(const std::string& cause);

  /// To be called after events, and several times within the shortest time limit. `now` is in
  /// seconds, and is taken as the time of those events.
  std::vector<Command> decide(double now);

  /// Whether its word still counts. That of a group that has returned does to the last, as parts of
  /// its last checkpoint may be heard of after rank 0's value.
  [[nodiscard]] bool trusts(WorkerId worker) const;
  [[nodiscard]] int64_t generation() const { return generation_; }
  [[nodiscard]] int64_t capacity() const { return capacity_; }
  [[nodiscard]] int64_t failures() const { return failures_; }

  /// The group that is training, by rank. Empty while there is none, or it is broken.
  [[nodiscard]] std::vector<WorkerId> group() const;

  /// As in `JobStatus`.
  [[nodiscard]] std::string state() const;

 private:
  enum class Phase : uint8_t { kStarting, kIdle, kRunning, kSaving, kDying };

  struct Member {
    int64_t slot = 0;
    Phase phase = Phase::kStarting;
    std::optional<int64_t> rank;  ///< In the latest generation.
    std::optional<StateVersion> held;
    bool fresh = false;  ///< It has spoken since the last decision.
    std::optional<double> heard_at;
    std::optional<double> busy_since;  ///< While it starts or saves.
    bool responsive = true;
    bool leaving = false;
    bool finished = false;  ///< It was in the group that returned.
    message::Heartbeat beat;
  };

  /// An exception, and how far its worker and the run had got.
  struct Raised {
    message::Failed failure;
    int64_t epoch = 0;
    int64_t steps = 0;
    int64_t reports = 0;
    int64_t most_steps = 0;

    [[nodiscard]] bool repeats(const Raised& earlier) const;
  };

  /// The failures of one generation. An exception may be the mere echo of a loss that is not yet
  /// known, so it is judged after a moment.
  struct Incident {
    std::string cause;
    std::optional<Raised> raised;
    std::optional<double> since;
  };

  struct Ending {
    command::Finish finish;
    std::optional<double> since;
  };

  Member* member(WorkerId worker);
  [[nodiscard]] int64_t count(Phase phase) const;
  [[nodiscard]] int64_t wanted() const;
  [[nodiscard]] std::string name_of(const Member& member) const;
  [[nodiscard]] std::vector<WorkerId> idle_by_progress() const;

  void kill(WorkerId worker, Member& member);
  void kill_all(Phase phase);
  void tell_running(const message::ToWorker& order);
  void suffer(const Member& member, std::string cause, std::optional<Raised> raised);
  void break_group();
  void end(Outcome outcome, std::string cause = {}, std::string exception = {});

  void watch_heartbeats(double now);
  void watch_chores(double now);
  void watch_progress(double now);
  void judge(double now);
  void steer_group(double now);
  void wind_down(double now);
  void staff();
  bool see_leavers_off();
  void form();
  bool save_first();

  FitOptions options_;
  int64_t capacity_;
  int64_t generation_;
  FlatMap<Member> members_;
  WorkerId next_worker_ = 0;
  std::vector<Command> commands_;

  bool live_ = false;  ///< The function attaches, so survivors carry its state.
  bool formed_ = false;
  int64_t world_size_ = 0;
  bool pausing_ = false;
  bool broken_ = false;
  bool blamed_ = false;  ///< This generation's failure has been counted.
  std::optional<double> shrinking_since_;
  bool active_ = true;  ///< Something has moved since the last decision.
  double active_at_ = 0;

  int64_t failures_ = 0;
  int64_t most_steps_ = 0;
  std::optional<Incident> incident_;
  std::optional<Raised> last_raised_;
  std::optional<StateVersion> saved_;
  std::optional<Ending> ending_;
  bool asked_to_stop_ = false;
  bool hurried_ = false;
  bool done_ = false;
};

}  // namespace headrace::train
