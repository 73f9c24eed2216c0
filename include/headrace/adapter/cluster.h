#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "headrace/adapter/fork_server.h"
#include "headrace/fit_options.h"

// What an adapter for a cluster manager, such as the one for Ray, works with. It starts an agent on
// each node, carries bytes between agents and driver in order, and reserves resources when asked.
namespace headrace {

class BundleAllocator;
using SeatPool = BundleAllocator;

/// An agent's end: it starts and feeds the workers of one node. A worker whose driver has not
/// called `take` for its job's heartbeat timeout is killed, since the driver will have given it up.
class NodeRelay {
 public:
  explicit NodeRelay(const ForkServer& server);
  ~NodeRelay();
  NodeRelay(const NodeRelay&) = delete;
  NodeRelay& operator=(const NodeRelay&) = delete;

  /// One thread calls each. `take` waits up to `seconds` for bytes that the other end is to get.
  void give(std::string_view bytes);
  std::string take(double seconds);

 private:
  class State;
  std::unique_ptr<State> state_;
};

/// The driver's end. A cheap, thread-safe handle, which any number of runs can share.
class NodeLink {
 public:
  /// `agent` is the name by which other agents reach this one, and `address` is for messages.
  NodeLink(std::string agent, std::string address);

  /// As `NodeRelay`'s. Giving no bytes still shows that the node is there.
  void give(std::string_view bytes) const;
  [[nodiscard]] std::string take(double seconds) const;

  /// Whether the node has been silent for longer than one of its workers may be.
  [[nodiscard]] bool overdue() const;

  /// Gives the node up for good, with its seats and workers.
  void close() const;
  [[nodiscard]] bool closed() const;

  struct State;
  [[nodiscard]] State& state() const { return *state_; }

 private:
  std::shared_ptr<State> state_;
};

struct ClusterNode {
  std::string id;
  double cpus = 0;
  double gpus = 0;
  bool draining = false;
  double taken_cpus = 0;  ///< By any job, this one too.
  double taken_gpus = 0;
};

/// The seats of one run or search. A seat is the CPUs and the GPU of one worker; it stays when its
/// worker is replaced. A cheap, thread-safe handle.
class Cluster {
 public:
  /// `nodes` are those that are there now. Throws ArgumentError.
  Cluster(const FitOptions& options, const std::vector<ClusterNode>& nodes);

  /// The options, with what a worker reserves filled in.
  [[nodiscard]] const FitOptions& options() const;

  struct Orders {
    std::vector<std::pair<int64_t, std::string>> reserve;  ///< Seats, and the best node, if any.
    std::vector<int64_t> release;
  };

  /// To be called several times a second, with the living nodes.
  [[nodiscard]] Orders decide(const std::vector<ClusterNode>& nodes) const;

  /// The seat has its resources there. Until then it is what an autoscaler should see.
  void placed(int64_t seat, const std::string& node) const;

  /// Its node's agent is up. `gpu` is what CUDA_VISIBLE_DEVICES calls its device.
  void ready(int64_t seat, const NodeLink& link, const std::string& gpu) const;

  /// The seat is no more; another is asked for.
  void lost(int64_t seat) const;

  /// The node cannot run workers. That fails a run which has not begun, and else is a warning.
  void refuse(const std::string& node, const std::string& reason) const;

  /// Ends the run or search.
  void fail(const std::string& reason) const;

  [[nodiscard]] const std::shared_ptr<BundleAllocator>& pool() const { return pool_; }

 private:
  std::shared_ptr<BundleAllocator> pool_;
};

}  // namespace headrace
