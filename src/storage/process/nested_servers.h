#pragma once

#include <poll.h>
#include <sys/types.h>

#include <chrono>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "storage/process/fork_request.h"

namespace headrace::storage {

/// The fork servers that one fork server has started, and the requesters that use each. A server
/// ends when its socket is closed.
class NestedServers {
 public:
  /// Passes the request on, and takes its exit status socket. Returns false, and leaves the request
  /// as it is, if no server with this key is running.
  bool forward(const std::string& key, ForkRequest& request);

  void add(const NestedServer& server, pid_t pid, FileDescriptor socket);

  /// Appends what to poll, and returns the longest wait in milliseconds, or -1.
  int watch(std::vector<pollfd>& watched) const;

  /// Takes the results for what `watch` appended, and ends the servers that are no longer needed.
  void update(std::span<const pollfd> results);

  /// Tells the requesters of a server that has ended, since their processes died with it.
  void note_exit(pid_t pid, int status);

  /// Ends all servers, and waits for them.
  void end_all();

 private:
  using Clock = std::chrono::steady_clock;

  struct Server {
    std::string key;  ///< It is empty once the server takes no more requests.
    int64_t most_idle;
    FileDescriptor socket;
    std::vector<FileDescriptor> requesters;
    Clock::time_point last_used;
  };

  static void retire(Server& server);
  void retire_idle();

  std::map<pid_t, Server> servers_;
};

}  // namespace headrace::storage
