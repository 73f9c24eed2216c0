#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "headrace/adapter/fork_server.h"
#include "headrace/fit_options.h"

// The interface for an adapter to a cluster manager, such as Ray. The adapter starts an agent on
// each node, carries bytes in order between the agents and the driver, and reserves resources when
// it is asked to.
namespace headrace {

class BundleAllocator;
using SeatPool = BundleAllocator;

/// The agent's end of the connection to the driver. It starts one node's workers and relays their
/// messages. If `take` is not called within a job's heartbeat timeout, that job's workers are
/// killed, because the driver will have given up on them.
class NodeRelay {
 public:
  explicit NodeRelay(const ForkServer& server);
  ~NodeRelay();
  NodeRelay(const NodeRelay&) = delete;
  NodeRelay& operator=(const NodeRelay&) = delete;

  /// `give` accepts bytes from the other end, and `take` waits up to `seconds` for bytes to send
  /// there. Each may be called by one thread at a time.
  void give(std::string_view bytes);
  std::string take(double seconds);

 private:
  class State;
  std::unique_ptr<State> state_;
};

/// The driver's end of the connection to one node. It is a cheap, thread-safe handle, which any
/// number of runs can share.
class NodeLink {
 public:
  /// `agent` is the name by which other agents reach this one. `address` appears in messages to the
  /// user.
  NodeLink(std::string agent, std::string address);

  /// These work as in `NodeRelay`. Calling `give` with no bytes still shows that the node is alive.
  void give(std::string_view bytes) const;
  [[nodiscard]] std::string take(double seconds) const;

  /// Whether the node has been silent for longer than its workers' shortest heartbeat timeout.
  [[nodiscard]] bool overdue() const;

  /// Closes the connection permanently. The node's bundles and workers count as lost.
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
  double taken_cpus = 0;  ///< The CPUs that all jobs have reserved, including this one.
  double taken_gpus = 0;
};

/// The resource bundles of one run or search. A bundle is the CPUs and the GPU of one worker, and
/// stays reserved when its worker is replaced. This is a cheap, thread-safe handle.
class Cluster {
 public:
  /// `nodes` are the cluster's current nodes. Throws ArgumentError.
  Cluster(const FitOptions& options, const std::vector<ClusterNode>& nodes);

  /// Returns the options, with the default of `cpus_per_worker` filled in.
  [[nodiscard]] const FitOptions& options() const;

  struct Orders {
    /// Each new bundle's id, and its preferred node or an empty string.
    std::vector<std::pair<int64_t, std::string>> reserve;
    std::vector<int64_t> release;
  };

  /// Returns the bundles to reserve and to release. Call it several times a second, with the living
  /// nodes.
  [[nodiscard]] Orders decide(const std::vector<ClusterNode>& nodes) const;

  /// Reports that the bundle's resources are reserved on `node`. Until then the request should be
  /// visible to an autoscaler.
  void placed(int64_t bundle, const std::string& node) const;

  /// Reports that the agent of the bundle's node is running. `gpu` names the bundle's device as
  /// CUDA_VISIBLE_DEVICES does.
  void ready(int64_t bundle, const NodeLink& link, const std::string& gpu) const;

  /// Reports that the bundle is gone. `decide` then asks for another.
  void lost(int64_t bundle) const;

  /// Reports that a node cannot run workers. This fails a run that has not started a worker yet,
  /// and is otherwise a warning.
  void refuse(const std::string& node, const std::string& reason) const;

  /// Makes the run or search fail.
  void fail(const std::string& reason) const;

  [[nodiscard]] const std::shared_ptr<BundleAllocator>& allocator() const { return allocator_; }

  /// This is the earlier name of `allocator`.
  [[nodiscard]] const std::shared_ptr<BundleAllocator>& pool() const { return allocator_; }

 private:
  std::shared_ptr<BundleAllocator> allocator_;
};

}  // namespace headrace
