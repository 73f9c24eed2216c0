#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "core/column/cells.h"
#include "core/memory/buffer_pool.h"

// Messages on a blocking Unix socket. Each is a status, a length, and that many bytes.
namespace headrace::inline core {

enum class MessageStatus : uint8_t { kDone, kWrongData, kStorageFailed, kNoRoom, kFailed };

struct SocketMessage {
  MessageStatus status;
  Buffer content;  ///< For a failure, this is the error's text.
};

/// Both block. They return false, or nothing, if the other end has closed.
bool send_message(int socket, MessageStatus status, Cell content);
std::optional<SocketMessage> receive_message(int socket, const BufferPool& pool);

/// Waits until a message has begun to arrive. The wait can be cancelled.
void await_message(int socket);

/// Returns the status and text for the exception that is being handled. Call it only while handling
/// a std::exception.
std::pair<MessageStatus, std::string> current_failure_message();

/// Throws the exception that `status` stands for, unless it is `kDone`.
void throw_if_failed(MessageStatus status, std::string_view text);

}  // namespace headrace::inline core
