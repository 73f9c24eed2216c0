#pragma once

#include <array>
#include <optional>
#include <vector>

#include "storage/local/file_descriptor.h"

namespace headrace::train {

/// The driver asks the fork server for a worker by sending it the worker's four sockets, in the
/// order of `WorkerSockets`.
inline constexpr int kWorkerSockets = 4;

/// Returns false if the other end has closed.
bool send_sockets(int over, const std::array<int, kWorkerSockets>& sockets);

/// Returns nothing if the other end has closed.
std::optional<std::vector<storage::FileDescriptor>> receive_sockets(int over);

}  // namespace headrace::train
