#pragma once

#include <memory>
#include <string>
#include <vector>

#include "storage/process/spawn.h"

// Finds the library server and the function server of <headrace/adapter/map_server.h>.
namespace headrace::dataset {

/// Returns the way to the function server for this process's environment and working folder.
/// `command` starts the library server. The function server lingers if it is `shared`.
storage::ForkRoute map_route(std::vector<std::string> command, const std::string& function_key,
                             bool shared);

/// Asks for a process at the end of `route`. Outside a worker it returns the library server, which
/// lives for as long as anything holds it.
std::shared_ptr<storage::ForkServerProcess> request_map_process(const storage::ForkRoute& route,
                                                                int socket, int exit_status,
                                                                int payload);

/// Returns a file in memory that holds `bytes`.
storage::FileDescriptor file_in_memory(std::string_view bytes);

}  // namespace headrace::dataset
