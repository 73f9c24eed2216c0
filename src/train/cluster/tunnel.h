#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "train/ipc/wakeup_fd.h"
#include "train/launch/launcher.h"

namespace headrace::train {

/// Carries the sockets of many workers as one stream of bytes each way, so that a driver and a
/// worker on two machines each see what they would on one. Thread-safe.
class Tunnel {
 public:
  /// Starts a worker that the other end has asked for.
  using Launch = std::function<WorkerSockets()>;

  /// Only the node's end passes `launch`.
  explicit Tunnel(Launch launch = {}) : launch_(std::move(launch)) {}

  /// Called at the driver's end. The node kills the worker if it does not hear from the driver for
  /// `lease_seconds`.
  WorkerSockets ask_for_worker(double lease_seconds);

  void give(std::string_view bytes);
  std::string take(double seconds);

  [[nodiscard]] std::optional<double> shortest_lease() const;

  /// Called at the node's end. Kills the workers whose lease is shorter than `seconds`.
  void end_leases_within(double seconds);

  /// Closes the sockets of all workers, and of any that are asked for later.
  void close();

  enum class Stream : uint8_t { kControl, kOutput, kErrorOutput, kExitStatus, kLaunch };

  struct Frame {
    int64_t worker = 0;
    Stream stream = Stream::kControl;
    std::string bytes;  ///< Empty for the stream's end.
  };

 private:
  struct End {
    storage::FileDescriptor socket;
    std::string unwritten;
    bool readable = true;
    bool ending = false;
  };

  struct Worker {
    std::array<End, 4> ends;  ///< By `Stream`.
    double lease_seconds;
  };

  // The caller of these must hold `mutex_`.
  void attach(int64_t id, WorkerSockets sockets, double lease_seconds);
  void accept(const Frame& frame);
  [[nodiscard]] std::vector<pollfd> watched() const;
  void move_bytes();

  /// Both return whether the worker is gone.
  bool read_from(int64_t id, Worker& worker);
  bool write_to(Worker& worker) const;

  /// Returns false if there was nothing to read.
  bool read_some(int64_t id, Worker& worker, Stream stream);

  Launch launch_;
  WakeupFd wakeup_;
  mutable std::mutex mutex_;
  std::map<int64_t, Worker> workers_;
  std::vector<Frame> outgoing_;
  int64_t next_id_ = 0;
  bool closed_ = false;
};

}  // namespace headrace::train
