#include "train/ipc/channel.h"

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>

namespace headrace::train {

void Channel::send(std::string_view message) {
  const size_t size = message.size();
  outgoing_.append(reinterpret_cast<const char*>(&size), sizeof size).append(message);
  flush();
}

void Channel::flush() {
  while (has_unsent()) {
    const ssize_t count = ::send(descriptor(), outgoing_.data() + sent_, outgoing_.size() - sent_,
                                 MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count >= 0) {
      sent_ += count;
    } else if (errno == EAGAIN) {
      return;
    } else if (errno != EINTR) {
      break;
    }
  }
  std::string().swap(outgoing_);
  sent_ = 0;
}

std::vector<std::string> Channel::receive() {
  std::array<char, 65536> piece;
  while (!closed_) {
    const ssize_t count = recv(descriptor(), piece.data(), piece.size(), MSG_DONTWAIT);
    if (count > 0) {
      incoming_.append(piece.data(), count);
    } else if (count < 0 && errno == EAGAIN) {
      break;
    } else {
      closed_ = count == 0 || errno != EINTR;
    }
  }
  std::vector<std::string> messages;
  std::string_view rest = incoming_;
  for (size_t size = 0; rest.size() >= sizeof size;) {
    std::memcpy(&size, rest.data(), sizeof size);
    if (rest.size() - sizeof size < size) break;
    messages.emplace_back(rest.substr(sizeof size, size));
    rest.remove_prefix(sizeof size + size);
  }
  if (!messages.empty()) std::string(rest).swap(incoming_);
  return messages;
}

}  // namespace headrace::train
