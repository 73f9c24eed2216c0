#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "train/ipc/messages.h"
#include "train/worker/driver_link.h"

namespace headrace::train {

/// A worker's connection to its driver. It is thread-safe.
class DriverClient {
 public:
  explicit DriverClient(std::unique_ptr<DriverLink> link);
  ~DriverClient() { close(); }
  DriverClient(const DriverClient&) = delete;
  DriverClient& operator=(const DriverClient&) = delete;

  /// Stops receiving messages and sending heartbeats.
  void close() { link_->close(); }

  void send(const message::FromWorker& message) { link_->send(message); }

  /// The link calls this with each of the driver's messages.
  void receive(message::ToWorker message);

  /// Waits for the next message, other than `Pause`, `Abort`, `Interrupt` and `StoreReply`.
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
  void note_asleep(bool asleep) { asleep_ = asleep; }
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

  /// Marks the worker as waiting for the run's storage. That takes no CPU time, but it will end.
  class UsingStorage {
   public:
    explicit UsingStorage(DriverClient& driver) : driver_(driver) { ++driver_.using_storage_; }
    ~UsingStorage() { --driver_.using_storage_; }
    UsingStorage(const UsingStorage&) = delete;
    UsingStorage& operator=(const UsingStorage&) = delete;

   private:
    DriverClient& driver_;
  };

  /// While it lives, each `Interrupt` calls `interrupt`, on the link's thread.
  class Interruptible {
   public:
    Interruptible(DriverClient& driver, const std::function<void()>& interrupt) : driver_(driver) {
      driver_.set_interrupt(&interrupt);
    }
    ~Interruptible() { driver_.set_interrupt(nullptr); }
    Interruptible(const Interruptible&) = delete;
    Interruptible& operator=(const Interruptible&) = delete;

   private:
    DriverClient& driver_;
  };

 private:
  void set_interrupt(const std::function<void()>* interrupt);

  std::unique_ptr<DriverLink> link_;
  std::atomic<int64_t> live_generation_ = 0;  ///< It is zero once the group is broken.
  std::atomic<bool> pause_ = false;
  std::atomic<int64_t> activity_ = 0;
  std::atomic<int> waiting_ = 0;
  std::atomic<int> using_storage_ = 0;
  std::atomic<bool> asleep_ = false;

  std::mutex sending_;
  message::Heartbeat beat_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<message::ToWorker> inbox_;
  std::map<int64_t, std::optional<std::string>> replies_;
  int64_t last_request_ = 0;
  const std::function<void()>* interrupt_ = nullptr;
};

}  // namespace headrace::train
