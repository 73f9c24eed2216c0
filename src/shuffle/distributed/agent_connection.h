#pragma once

#include <optional>
#include <string>
#include <vector>

#include "shuffle/distributed/messages.h"
#include "storage/local/file_descriptor.h"

namespace headrace::shuffle {

/// Sends one request to several hosts through this node's agent, the Ray actor that relays calls
/// between nodes. Its waits can be cancelled.
class AgentConnection {
 public:
  AgentConnection(const std::vector<std::string>& agents, const HostRequest& request);

  struct Reply {
    HostReply head;
    Buffer body;
  };

  /// Returns the next host's reply, in the order of `agents`, or nothing if that host was not
  /// reached.
  std::optional<Reply> next(const BufferPool& pool);

 private:
  Buffer receive(const BufferPool& pool);

  storage::FileDescriptor socket_;
};

}  // namespace headrace::shuffle
