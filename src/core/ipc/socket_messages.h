#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "core/column/cells.h"
#include "core/memory/buffer_pool.h"

// Whole messages on a blocking local socket, each a status, a length and so many bytes.
namespace headrace::inline core {

enum class MessageStatus : uint8_t { kDone, kWrongData, kStorageFailed, kNoRoom, kFailed };

struct SocketMessage {
  MessageStatus status;
  Buffer content;  ///< A failure's is its text.
};

/// Both wait. They give false, or nothing, if the other end has gone.
bool send_message(int socket, MessageStatus status, Cell content);
std::optional<SocketMessage> receive_message(int socket, const BufferPool& pool);

/// Waits, cancellably, until a message has begun to arrive.
void await_message(int socket);

/// The status and text of the exception that is being handled, which is a std::exception.
std::pair<MessageStatus, std::string> current_failure_message();

/// Throws that error again, unless the status is `kDone`.
void throw_if_failed(MessageStatus status, std::string_view text);

}  // namespace headrace::inline core
