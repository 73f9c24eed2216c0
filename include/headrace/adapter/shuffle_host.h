#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/buffer.h"

namespace headrace {

/// The machines of a job that has several. They then scatter a global shuffle between them.
struct ShuffleHosts {
  std::string job;                  ///< The same on all ranks, and for no other loader.
  std::vector<std::string> agents;  ///< Empty on one machine.
  std::vector<int64_t> ranks;       ///< How many each has.

  bool operator==(const ShuffleHosts&) const = default;
};

/// Names the local socket on which a worker's agent takes requests. Messages on it are two int64, a
/// status and a length, and then so many bytes. The worker sends the agents to ask, a line each,
/// and the request; it gets each one's head and body, or two empty messages if that was not
/// reached.
inline constexpr const char* kAgentSocketVariable = "HEADRACE_AGENT_SOCKET";

/// An agent's part in distributed shuffles: it scatters its share of the blocks to its own disk,
/// and gives each rank its rows of a bucket. Thread-safe.
class ShuffleHost {
 public:
  explicit ShuffleHost(std::string agent);
  ~ShuffleHost();
  ShuffleHost(const ShuffleHost&) = delete;
  ShuffleHost& operator=(const ShuffleHost&) = delete;

  struct Answer {
    std::string head;
    Buffer body;
  };

  /// Waits a second at most for a scatter. Failures are in the answer.
  Answer answer(std::string_view request);

  /// Frees the shuffles that nobody has asked about for so long.
  void forget(double idle_seconds);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace headrace
