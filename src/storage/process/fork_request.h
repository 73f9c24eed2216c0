#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "headrace/fields.h"
#include "storage/local/file_descriptor.h"

// How a fork server is asked for a process. A request is one packet that carries descriptors.
namespace headrace::storage {

/// The descriptor on which a fork server's process receives its requests.
inline constexpr int kForkRequestSocket = 3;

/// Returns two connected Unix sockets of `type`, which are closed on exec.
std::pair<FileDescriptor, FileDescriptor> socket_pair(int type);

/// A fork server that is the child of another, and has loaded more than its parent.
struct NestedServer {
  std::string key;        ///< Requests with equal keys share the server.
  int64_t most_idle = 0;  ///< Without processes, it stays for a while if among so many newest.
  std::vector<std::string> command;  ///< If this is empty, it is a fork of its parent.
};
HEADRACE_FIELDS(NestedServer, key, most_idle, command)

/// The servers through which a request passes, and the surroundings in which a missing one starts.
struct ForkRoute {
  std::vector<NestedServer> servers;
  std::vector<std::string> environment;
  std::string folder;
};
HEADRACE_FIELDS(ForkRoute, servers, environment, folder)

struct ForkRequest {
  /// The places of the descriptors. The last two are files, and are present only with a route.
  enum Part : uint8_t { kControl, kOutput, kErrorOutput, kExitStatus, kRoute, kAttachment, kParts };

  std::vector<FileDescriptor> descriptors;
  uint8_t servers_passed = 0;
};

/// Returns false if the server has gone.
bool send_fork_request(int socket, std::span<const int> descriptors, uint8_t servers_passed = 0);

/// Returns nothing if the other end has closed. A request has no descriptors if this process has
/// too many open files to receive them all.
std::optional<ForkRequest> receive_fork_request(int socket);

/// Sends one packet on a `kExitStatus` socket: first the process id, and later the wait status.
/// When the requester closes its end or shuts it for writing, the process and its group are killed.
void send_status(const FileDescriptor& exit_status, int number);

}  // namespace headrace::storage
