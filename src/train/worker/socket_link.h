#pragma once

#include <mutex>
#include <optional>

#include "core/thread/cancellation.h"
#include "train/ipc/channel.h"
#include "train/ipc/wakeup_fd.h"
#include "train/worker/driver_link.h"

namespace headrace::train {

/// A link over the worker's control socket. It has a thread that receives messages and sends
/// heartbeats.
class SocketLink : public DriverLink {
 public:
  /// The link ends the process once the driver is gone. A worker that has no process of its own
  /// passes its end of `WorkerSockets::exit_status`, which must stay open until `close`. It then
  /// gets a `Shutdown` if the driver is gone or kills it.
  explicit SocketLink(storage::FileDescriptor socket,
                      std::optional<int> exit_status = std::nullopt);

  void open(DriverClient& client) override;
  void close() override;
  void send(const message::FromWorker& message) override;

 private:
  void listen(DriverClient& client);

  Channel channel_;
  std::optional<int> exit_status_;
  WakeupFd wakeup_;
  std::mutex sending_;
  std::optional<ThreadGroup> thread_;
};

}  // namespace headrace::train
