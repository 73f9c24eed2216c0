#include "shuffle/distributed/agent_connection.h"

#include <fmt/ranges.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "core/environment.h"
#include "core/fail.h"
#include "core/ipc/wire.h"
#include "headrace/adapter/shuffle_host.h"

namespace headrace::shuffle {

AgentConnection::AgentConnection(const std::vector<std::string>& agents, const HostRequest& request)
    : socket_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0),
              std::string(environment(kAgentSocketVariable).value_or(""))) {
  sockaddr_un address{.sun_family = AF_UNIX};
  socket_.name().copy(address.sun_path, sizeof address.sun_path - 1);
  if (connect(socket_.number(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    storage::fail_system_call("reach the node's agent at", socket_.name());
  }
  send_message(socket_.number(), MessageStatus::kDone,
               cell_of(fmt::format("{}", fmt::join(agents, "\n"))));
  send_message(socket_.number(), MessageStatus::kDone, cell_of(wire::encode(request)));
}

Buffer AgentConnection::receive(const BufferPool& pool) {
  await_message(socket_.number());
  const auto message = receive_message(socket_.number(), pool);
  if (!message)
    fail<IoError>("the node's agent has hung up on a shuffle; see Ray's logs of that node");
  return message->content;
}

std::optional<AgentConnection::Reply> AgentConnection::next(const BufferPool& pool) {
  const Buffer head = receive(pool);
  Buffer body = receive(pool);
  if (head.size() == 0) return std::nullopt;
  return Reply{wire::decode<HostReply>(text_of(head.as<const std::byte>())), std::move(body)};
}

}  // namespace headrace::shuffle
