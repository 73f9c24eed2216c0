#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>

#include "train/ipc/messages.h"

namespace headrace::train {

class DriverClient;

/// Carries the messages of a `DriverClient`. A real worker's link is a `SocketLink`, and the fault
/// simulator has its own.
class DriverLink {
 public:
  virtual ~DriverLink() = default;

  /// From `open` until `close`, the link passes the driver's messages to `client.receive` and calls
  /// `client.beat` regularly, whatever the training thread is doing.
  virtual void open(DriverClient& client) = 0;
  virtual void close() = 0;

  /// Any thread may call it. It never blocks.
  virtual void send(const message::FromWorker& message) = 0;

  /// Blocks the calling thread until the driver's messages have made `ready` true.
  virtual void wait(std::condition_variable& changed, std::unique_lock<std::mutex>& lock,
                    const std::function<bool()>& ready) {
    changed.wait(lock, ready);
  }
};

}  // namespace headrace::train
