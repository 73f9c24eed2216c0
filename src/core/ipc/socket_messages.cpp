#include "core/ipc/socket_messages.h"

#include <sys/socket.h>

#include <array>
#include <cerrno>

#include <poll.h>
#include "core/thread/cancellation.h"
#include "headrace/error.h"

namespace headrace::inline core {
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

bool send_message(int socket, MessageStatus status, Cell content) {
  const auto send_some = [&](const std::byte* data, size_t size) {
    return send(socket, data, size, MSG_NOSIGNAL);
  };
  const std::array<int64_t, 2> head = {static_cast<int64_t>(status), std::ssize(content)};
  return move_all(Cell(std::as_bytes(std::span(head))), send_some) && move_all(content, send_some);
}

std::optional<SocketMessage> receive_message(int socket, const BufferPool& pool) {
  const auto receive_some = [&](std::byte* data, size_t size) {
    return recv(socket, data, size, MSG_WAITALL);
  };
  std::array<int64_t, 2> head{};
  if (!move_all(std::span<std::byte>(std::as_writable_bytes(std::span(head))), receive_some))
    return std::nullopt;
  SocketMessage message{static_cast<MessageStatus>(head[0]), pool.allocate(head[1])};
  if (!move_all(message.content.as<std::byte>(), receive_some)) return std::nullopt;
  return message;
}

void await_message(int socket) {
  pollfd readable{socket, POLLIN, 0};
  while (poll(&readable, 1, kCancellationPeriod.count()) <= 0) check_cancelled();
}

std::pair<MessageStatus, std::string> current_failure_message() {
  try {
    throw;
  } catch (const DataError& error) {
    return {MessageStatus::kWrongData, error.what()};
  } catch (const IoError& error) {
    return {MessageStatus::kStorageFailed, error.what()};
  } catch (const BudgetError& error) {
    return {MessageStatus::kNoRoom, error.what()};
  } catch (const std::exception& error) {
    return {MessageStatus::kFailed, error.what()};
  }
}

void throw_if_failed(MessageStatus status, std::string_view text) {
  if (status == MessageStatus::kWrongData) throw DataError(std::string(text));
  if (status == MessageStatus::kStorageFailed) throw IoError(std::string(text));
  if (status == MessageStatus::kNoRoom) throw BudgetError(std::string(text));
  if (status != MessageStatus::kDone) throw Error(std::string(text));
}

}  // namespace headrace::inline core
