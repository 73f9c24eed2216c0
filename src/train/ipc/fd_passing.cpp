#include "train/ipc/fd_passing.h"

#include <sys/socket.h>

#include <cerrno>
#include <cstring>

namespace headrace::train {
namespace {

using Numbers = std::array<int, kWorkerSockets>;

struct RightsMessage {
  RightsMessage() {
    header.msg_iov = &body;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = control.size();
  }
  RightsMessage(const RightsMessage&) = delete;
  RightsMessage& operator=(const RightsMessage&) = delete;

  char byte = 0;
  iovec body{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(Numbers))> control{};
  msghdr header{};
};

}  // namespace

bool send_sockets(int over, const Numbers& sockets) {
  RightsMessage message;
  cmsghdr* const rights = CMSG_FIRSTHDR(&message.header);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  rights->cmsg_len = CMSG_LEN(sizeof(Numbers));
  std::memcpy(CMSG_DATA(rights), sockets.data(), sizeof(Numbers));
  while (sendmsg(over, &message.header, MSG_NOSIGNAL) < 0) {
    if (errno == EPIPE || errno == ECONNRESET) return false;
    if (errno != EINTR) storage::fail_system_call("reach", "the fork server");
  }
  return true;
}

std::optional<std::vector<storage::FileDescriptor>> receive_sockets(int over) {
  RightsMessage message;
  ssize_t count = 0;
  do {
    count = recvmsg(over, &message.header, MSG_CMSG_CLOEXEC);
  } while (count < 0 && errno == EINTR);
  if (count <= 0) return std::nullopt;
  std::vector<storage::FileDescriptor> sockets;
  // Fewer descriptors arrive if this process has too many open files.
  if (const cmsghdr* const rights = CMSG_FIRSTHDR(&message.header)) {
    Numbers numbers{};
    const size_t bytes = rights->cmsg_len - CMSG_LEN(0);
    std::memcpy(numbers.data(), CMSG_DATA(rights), bytes);
    for (size_t i = 0; i < bytes / sizeof(int); ++i) sockets.emplace_back(numbers[i], "socket");
  }
  return sockets;
}

}  // namespace headrace::train
