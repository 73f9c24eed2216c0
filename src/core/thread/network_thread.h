#pragma once

#include <functional>

namespace headrace::inline core {

/// Runs `body`, which must not throw, on a new detached thread that may write to sockets. Throws
/// IoError if no thread can be started.
void start_network_thread(std::function<void()> body);

}  // namespace headrace::inline core
