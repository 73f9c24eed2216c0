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
  std::vector<int64_t> ranks;       ///< The number of ranks on each agent's node.

  bool operator==(const ShuffleHosts&) const = default;
};

/// Names the local socket on which a worker's agent takes requests. A message on it is two int64, a
/// status and a length, followed by that many bytes. The worker sends the names of the agents to
/// ask, one on each line, and then the request. It receives the head and the body of each agent's
/// answer, or two empty messages for an agent that was not reached.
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

  /// Waits for a scatter for up to a second. A failure is returned in the answer, not thrown.
  Answer answer(std::string_view request);

  /// Frees the shuffles that no rank has asked about for that many seconds.
  void forget(double idle_seconds);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace headrace
