#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "core/thread/cancellation.h"
#include "train/ipc/channel.h"
#include "train/ipc/messages.h"
#include "train/ipc/wakeup_fd.h"

namespace headrace::train {

/// A worker's connection to its driver. It has a thread that receives messages and sends
/// heartbeats, whatever the training thread is doing, and that ends the process if the driver is
/// gone. It is thread-safe.
class DriverClient {
 public:
  explicit DriverClient(int descriptor);

  void send(const message::FromWorker& message);

  /// Waits for the next message, other than `Pause`, `Abort` and `StoreReply`.
  message::ToWorker next_message();

  [[nodiscard]] bool has_messages();

  [[nodiscard]] bool asked_to_pause() const { return pause_; }

  /// Whether that generation's group has failed or been replaced. If so, `check` throws Regroup.
  [[nodiscard]] bool broken(int64_t generation) const { return live_generation_ != generation; }
  void check(int64_t generation) const;

  /// Waits until the current group is broken, or `next_message` has a message.
  void wait_until_broken();

  /// Sends a request to that generation's key-value store, and waits for the reply. Throws Regroup.
  std::optional<std::string> ask(int64_t generation, message::StoreRequest request);

  // These update what the heartbeats say. `beat` sends one at once.

  void note_activity() { ++activity_; }
  void note_progress(int64_t epoch, const RunState& state, bool stepped);
  void beat();

  /// Marks the worker as waiting for other ranks, so that a progress timeout does not blame it.
  class Waiting {
   public:
    explicit Waiting(DriverClient& driver) : driver_(driver) { ++driver_.waiting_; }
    ~Waiting() {
      --driver_.waiting_;
      driver_.note_activity();
    }
    Waiting(const Waiting&) = delete;
    Waiting& operator=(const Waiting&) = delete;

   private:
    DriverClient& driver_;
  };

 private:
  void listen();
  void handle(message::ToWorker message);

  Channel channel_;
  WakeupFd wakeup_;
  std::atomic<int64_t> live_generation_ = 0;  ///< It is zero once the group is broken.
  std::atomic<bool> pause_ = false;
  std::atomic<int64_t> activity_ = 0;
  std::atomic<int> waiting_ = 0;
  double heartbeat_seconds_ = 0.1;  ///< Only the receiving thread uses it.

  std::mutex sending_;
  message::Heartbeat beat_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<message::ToWorker> inbox_;
  std::map<int64_t, std::optional<std::string>> replies_;
  int64_t last_request_ = 0;
  ThreadGroup thread_;
};

}  // namespace headrace::train
