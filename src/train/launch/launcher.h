#pragma once

#include <sys/socket.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "storage/local/file_descriptor.h"
#include "storage/process/fork_request.h"

namespace headrace::train {

/// The driver's ends of the sockets that lead to one worker.
struct WorkerSockets {
  storage::FileDescriptor control;  ///< For a `Channel`.
  storage::FileDescriptor output;
  storage::FileDescriptor error_output;

  /// Gives the worker's process id and later its wait status, as a packet of one int each. Shutting
  /// it for writing, or closing it, kills the worker and its process group.
  storage::FileDescriptor exit_status;
};

using storage::send_status;

/// The resources that a cluster has reserved for one worker.
struct ResourceBundle {
  std::string agent;
  std::string address;
  std::string gpu;
  bool leaving = false;  ///< Its worker must leave after a step, and must not be replaced.
};

/// The bundles that a cluster currently provides to one run.
struct Allocation {
  std::map<int64_t, ResourceBundle> bundles;  ///< By place.
  bool settled = true;   ///< False while more bundles are about to become ready.
  std::string shortage;  ///< Explains why there are too few bundles, if there are.
  std::vector<std::string> warnings;
  std::optional<std::string> failure;

  [[nodiscard]] int64_t usable() const {
    return std::ranges::count_if(bundles,
                                 [](const auto& bundle) { return !bundle.second.leaving; });
  }
};

}  // namespace headrace::train

namespace headrace {

/// Starts workers. It is thread-safe.
///
/// A place is a number that says where a worker runs. On one machine `gpu_at` derives the
/// worker's GPU from it. On a cluster it is the id of a resource bundle.
class Launcher {
 public:
  virtual ~Launcher() = default;

  /// Returns at once. If the worker cannot start, its `exit_status` socket closes.
  virtual train::WorkerSockets launch(int64_t place) = 0;

  /// Asks for `wanted` bundles, and releases any others that are not `occupied`. Returns nothing on
  /// one machine, where nothing is reserved.
  virtual std::optional<train::Allocation> allocate(int64_t /*wanted*/,
                                                    const std::set<int64_t>& /*occupied*/) {
    return std::nullopt;
  }
};

}  // namespace headrace
