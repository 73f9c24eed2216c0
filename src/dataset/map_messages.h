#pragma once

#include <cstdint>
#include <optional>

#include "core/buffer_pool.h"
#include "core/cells.h"

// The loader sends a brief and then requests, and each has one answer: a parcel, or a failure.
namespace headrace {

enum class MapStatus : uint8_t { kDone, kWrongData, kStorageFailed, kFailed };

struct MapMessage {
  MapStatus status;
  Buffer content;  ///< A failure's is its text.
};

/// Both wait. They give false, or nothing, if the other end has gone.
bool send_message(int socket, MapStatus status, Cell content);
std::optional<MapMessage> receive_message(int socket, const BufferPool& pool);

}  // namespace headrace
