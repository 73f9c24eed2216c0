#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "storage/descriptor.h"

namespace headrace {

/// The driver's ends of the sockets that lead to one worker.
struct WorkerSockets {
  Descriptor control;  ///< For a `Channel`.
  Descriptor output;
  Descriptor error_output;

  /// Gives the worker's process id and later its wait status, as a packet of one int each. Shutting
  /// it for writing, or closing it, kills the worker and its process group.
  Descriptor fate;
};

/// Starts workers. Thread-safe.
class Launcher {
 public:
  virtual ~Launcher() = default;

  /// Returns at once. A worker that cannot start shows as one whose `fate` closes.
  virtual WorkerSockets launch() = 0;
};

}  // namespace headrace
