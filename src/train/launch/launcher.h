#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "storage/local/file_descriptor.h"

namespace headrace::train {

/// The driver's ends of the sockets that lead to one worker.
struct WorkerSockets {
  storage::FileDescriptor control;  ///< For a `Channel`.
  storage::FileDescriptor output;
  storage::FileDescriptor error_output;

  /// Gives the worker's process id and later its wait status, as a packet of one int each. Shutting
  /// it for writing, or closing it, kills the worker and its process group.
  storage::FileDescriptor fate;
};

/// The room for one worker on a cluster.
struct ResourceBundle {
  std::string agent;
  std::string address;
  std::string gpu;
  bool leaving = false;  ///< Its worker should go at a step's edge, and no other come.
};

/// What a cluster has for one run just now.
struct Allocation {
  std::map<int64_t, ResourceBundle> seats;  ///< By place.
  bool settled = true;   ///< False while seats that are on their way hold the start up.
  std::string shortage;  ///< Why there are no more.
  std::vector<std::string> warnings;
  std::optional<std::string> failure;

  [[nodiscard]] int64_t usable() const {
    return std::ranges::count_if(seats, [](const auto& seat) { return !seat.second.leaving; });
  }
};

}  // namespace headrace::train

namespace headrace {

/// Starts workers. Thread-safe.
class Launcher {
 public:
  virtual ~Launcher() = default;

  /// Returns at once. A worker that cannot start shows as one whose `fate` closes.
  virtual train::WorkerSockets launch(int64_t place) = 0;

  /// Asks for `wanted` seats, and gives up others unless they are `occupied`. Nothing on one
  /// machine, where any number is a place.
  virtual std::optional<train::Allocation> seating(int64_t /*wanted*/,
                                                   const std::set<int64_t>& /*occupied*/) {
    return std::nullopt;
  }
};

}  // namespace headrace
