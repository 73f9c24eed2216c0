#pragma once

#include <mutex>
#include <optional>

#include "core/thread/cancellation.h"
#include "train/ipc/channel.h"
#include "train/ipc/wakeup_fd.h"
#include "train/worker/driver_link.h"

namespace headrace::train {

/// A link over the worker's control socket. It has a thread that receives messages and sends
/// heartbeats, and that ends the process if the driver is gone.
class SocketLink : public DriverLink {
 public:
  explicit SocketLink(storage::FileDescriptor socket);

  void open(DriverClient& client) override;
  void close() override;
  void send(const message::FromWorker& message) override;

 private:
  void listen(DriverClient& client);

  Channel channel_;
  WakeupFd wakeup_;
  std::mutex sending_;
  std::optional<ThreadGroup> thread_;
};

}  // namespace headrace::train
