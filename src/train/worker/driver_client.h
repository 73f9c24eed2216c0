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

/// A worker's connection to its driver. Its own thread listens and sends heartbeats, whatever the
/// training thread is doing, and ends the process if the driver is gone. Thread-safe.
class DriverClient {
 public:
  explicit DriverClient(int descriptor);

  void send(const message::FromWorker& news);

  /// Waits for the next order that is no `Pause`, `Abort` or `StoreReply`.
  message::ToWorker next_order();

  [[nodiscard]] bool has_orders();

  [[nodiscard]] bool asked_to_pause() const { return pause_; }

  /// Whether that generation's group is broken or past. If so, `check` throws Regroup.
  [[nodiscard]] bool broken(int64_t generation) const { return whole_generation_ != generation; }
  void check(int64_t generation) const;

  /// Waits for that, or for an order.
  void wait_until_broken();

  /// Asks that generation's key-value store. Throws Regroup.
  std::optional<std::string> ask(int64_t generation, message::StoreRequest question);

  // For the heartbeats.

  void note_activity() { ++activity_; }
  void note_progress(int64_t epoch, const RunState& state, bool stepped);
  void beat();

  /// While it lives, this worker waits for others, and so is not the one that holds them up.
  class Waiting {
   public:
    explicit Waiting(DriverClient& link) : link_(link) { ++link_.waiting_; }
    ~Waiting() {
      --link_.waiting_;
      link_.note_activity();
    }
    Waiting(const Waiting&) = delete;
    Waiting& operator=(const Waiting&) = delete;

   private:
    DriverClient& link_;
  };

 private:
  void listen();
  void take(message::ToWorker order);

  Channel channel_;
  WakeupFd doorbell_;
  std::atomic<int64_t> whole_generation_ = 0;  ///< Zero once broken.
  std::atomic<bool> pause_ = false;
  std::atomic<int64_t> activity_ = 0;
  std::atomic<int> waiting_ = 0;
  double heartbeat_seconds_ = 0.1;  ///< The listening thread's.

  std::mutex sending_;
  message::Heartbeat beat_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<message::ToWorker> orders_;
  std::map<int64_t, std::optional<std::string>> answers_;
  int64_t questions_ = 0;
  ThreadGroup thread_;
};

}  // namespace headrace::train
