#include "storage/process/fork_request.h"

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>

namespace headrace::storage {
namespace {

using RequestNumbers = std::array<int, ForkRequest::kParts>;

struct RightsMessage {
  RightsMessage() {
    header.msg_iov = &body;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = control.size();
  }
  RightsMessage(const RightsMessage&) = delete;
  RightsMessage& operator=(const RightsMessage&) = delete;

  uint8_t byte = 0;
  iovec body{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(RequestNumbers))> control{};
  msghdr header{};
};

}  // namespace

std::pair<FileDescriptor, FileDescriptor> socket_pair(int type) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    fail_system_call("create", "a socket to a process");
  }
  return {FileDescriptor(ends[0], "socket"), FileDescriptor(ends[1], "socket")};
}

bool send_fork_request(int socket, std::span<const int> descriptors, uint8_t servers_passed) {
  RightsMessage message;
  message.byte = servers_passed;
  cmsghdr* const rights = CMSG_FIRSTHDR(&message.header);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  rights->cmsg_len = CMSG_LEN(descriptors.size_bytes());
  message.header.msg_controllen = CMSG_SPACE(descriptors.size_bytes());
  std::memcpy(CMSG_DATA(rights), descriptors.data(), descriptors.size_bytes());
  while (sendmsg(socket, &message.header, MSG_NOSIGNAL) < 0) {
    if (errno == EPIPE || errno == ECONNRESET) return false;
    if (errno != EINTR) fail_system_call("reach", "the fork server");
  }
  return true;
}

std::optional<ForkRequest> receive_fork_request(int socket) {
  RightsMessage message;
  ssize_t count = 0;
  do {
    count = recvmsg(socket, &message.header, MSG_CMSG_CLOEXEC);
  } while (count < 0 && errno == EINTR);
  if (count <= 0) return std::nullopt;
  ForkRequest request{.servers_passed = message.byte};
  if (const cmsghdr* const rights = CMSG_FIRSTHDR(&message.header)) {
    RequestNumbers numbers{};
    const size_t bytes = rights->cmsg_len - CMSG_LEN(0);
    std::memcpy(numbers.data(), CMSG_DATA(rights), bytes);
    for (size_t i = 0; i < bytes / sizeof(int); ++i) {
      request.descriptors.emplace_back(numbers[i], "a fork server's request");
    }
  }
  if ((message.header.msg_flags & MSG_CTRUNC) != 0) request.descriptors.clear();
  return request;
}

void send_status(const FileDescriptor& exit_status, int number) {
  send(exit_status.number(), &number, sizeof number, MSG_NOSIGNAL | MSG_DONTWAIT);
}

}  // namespace headrace::storage
