#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "storage/process/fork_request.h"

namespace headrace::storage {

/// What a child of a fork server is there for.
struct Forked {
  /// The request's `kControl` socket, or its `kAttachment` in a nested server.
  int descriptor;

  /// It is set in a nested server, which should load what it needs and call `serve_forks` itself.
  std::optional<ForkRoute> route;
};

/// Runs a fork server on `kForkRequestSocket`. It returns in each forked child. In the server it
/// returns nothing, once the other end has closed and all children have ended. `fork` lets an
/// interpreter do the forking. `on_exit` gets the wait status of each requested process.
std::optional<Forked> serve_forks(const std::function<int64_t()>& fork,
                                  const std::function<void(int)>& on_exit = {});

/// In a process that a fork server was asked for, returns a socket for requests to that server.
std::optional<int> parent_fork_server();

/// Runs `load` in a server that does not serve yet. If the other end of `kForkRequestSocket` closes
/// meanwhile, the server and its process group are killed.
void load_while_wanted(const std::function<void()>& load);

}  // namespace headrace::storage
