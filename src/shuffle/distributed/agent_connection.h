#pragma once

#include <optional>
#include <string>
#include <vector>

#include "shuffle/distributed/messages.h"
#include "storage/local/file_descriptor.h"

namespace headrace::shuffle {

/// One request to some hosts, through this machine's agent. Waits are cancellable.
class AgentConnection {
 public:
  AgentConnection(const std::vector<std::string>& agents, const HostRequest& request);

  struct Reply {
    HostReply head;
    Buffer body;
  };

  /// The next host's, in the order asked. Nothing if it was not reached.
  std::optional<Reply> next(const BufferPool& pool);

 private:
  Buffer receive(const BufferPool& pool);

  storage::FileDescriptor socket_;
};

}  // namespace headrace::shuffle
