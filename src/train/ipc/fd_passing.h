#pragma once

#include <array>
#include <optional>
#include <vector>

#include "storage/local/file_descriptor.h"

namespace headrace::train {

/// A request for a worker is its four sockets, in the order of `WorkerSockets`.
inline constexpr int kWorkerSockets = 4;

/// False if the other end has gone.
bool send_sockets(int over, const std::array<int, kWorkerSockets>& sockets);

/// Nothing if the other end has gone.
std::optional<std::vector<storage::FileDescriptor>> receive_sockets(int over);

}  // namespace headrace::train
