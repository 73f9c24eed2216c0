#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "core/thread/fork_guard.h"
#include "storage/process/fork_request.h"

namespace headrace::storage {

/// Returns this process's environment, as "NAME=value".
std::vector<std::string> current_environment();

struct SpawnOptions {
  std::vector<std::string> command;
  std::vector<std::string> environment = current_environment();
  /// If this is empty, the working folder is inherited. Otherwise the caller enters it for a
  /// moment, and so must have no other thread that uses relative paths.
  std::string folder;
  std::optional<int> output;        ///< By default /dev/null.
  std::optional<int> error_output;  ///< By default inherited.
};

/// Starts a program with `socket` as its descriptor 3. It gets a session of its own, so that a
/// terminal's Ctrl-C does not reach it.
pid_t spawn(SpawnOptions options, int socket);

/// A fork server that is a child of this process. It ends with this object, or with this process.
class ForkServerProcess {
 public:
  explicit ForkServerProcess(SpawnOptions options);
  ForkServerProcess(const ForkServerProcess&) = delete;
  ForkServerProcess& operator=(const ForkServerProcess&) = delete;

  /// Waits until the server has ended its processes, and then itself.
  ~ForkServerProcess();

  /// Requests go here, from any thread.
  [[nodiscard]] int socket() const { return socket_->number(); }

  /// Kills the server at once. Its processes die with it.
  void kill() const;

 private:
  std::optional<FileDescriptor> socket_;
  pid_t pid_ = 0;
  ForkGuard guard_;
};

}  // namespace headrace::storage
