#include "dataset/map_messages.h"

#include <sys/socket.h>

#include <array>
#include <cerrno>

namespace headrace {
namespace {

template <typename Byte, typename Move>
bool move_all(std::span<Byte> bytes, const Move& move) {
  while (!bytes.empty()) {
    const ssize_t moved = move(bytes.data(), bytes.size());
    if (moved < 0 && errno == EINTR) continue;
    if (moved <= 0) return false;
    bytes = bytes.subspan(moved);
  }
  return true;
}

}  // namespace

bool send_message(int socket, MapStatus status, Cell content) {
  const auto send_some = [&](const std::byte* data, size_t size) {
    return send(socket, data, size, MSG_NOSIGNAL);
  };
  const std::array<int64_t, 2> head = {static_cast<int64_t>(status), std::ssize(content)};
  return move_all(Cell(std::as_bytes(std::span(head))), send_some) && move_all(content, send_some);
}

std::optional<MapMessage> receive_message(int socket, const BufferPool& pool) {
  const auto receive_some = [&](std::byte* data, size_t size) {
    return recv(socket, data, size, MSG_WAITALL);
  };
  std::array<int64_t, 2> head{};
  if (!move_all(std::span<std::byte>(std::as_writable_bytes(std::span(head))), receive_some))
    return std::nullopt;
  MapMessage message{static_cast<MapStatus>(head[0]), pool.allocate(head[1])};
  if (!move_all(message.content.as<std::byte>(), receive_some)) return std::nullopt;
  return message;
}

}  // namespace headrace
