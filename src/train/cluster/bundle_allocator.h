#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/stopwatch.h"
#include "headrace/adapter/cluster.h"
#include "train/launch/launcher.h"

namespace headrace {

/// Decides which resource bundles a cluster should reserve, one for each worker, and shares them
/// among runs: one `fit`, or a search's trials. It is thread-safe.
class BundleAllocator : public std::enable_shared_from_this<BundleAllocator> {
 public:
  /// If it holds too few bundles for a run for one to two times `patience_seconds`, it releases
  /// them and asks again. Otherwise two jobs could deadlock, each holding a part of what both need.
  explicit BundleAllocator(FitOptions options, double patience_seconds = 20);

  [[nodiscard]] const FitOptions& options() const { return options_; }

  // The adapter calls these through `Cluster`.

  Cluster::Orders decide(const std::vector<ClusterNode>& nodes);
  void placed(int64_t bundle, const std::string& node);
  void ready(int64_t bundle, const NodeLink& link, const std::string& gpu);
  void lost(int64_t bundle);
  void refuse(const std::string& node, const std::string& reason);
  void fail(const std::string& reason);

  // Runs and searches call these.

  /// Returns the launcher for a new run. Earlier runs are served first. A trial that falls below
  /// `min_workers` gives up all its bundles, so that trials cannot deadlock.
  std::shared_ptr<Launcher> add_run(bool trial);

  /// Keeps `wanted` more bundles reserved for future trials, and returns the bundles that no run
  /// has taken.
  train::Allocation free_bundles(int64_t wanted);

 private:
  class RunShare;

  struct Reservation {
    std::string node;  ///< Until the bundle is placed, this is the preferred node.
    bool placed = false;
    std::optional<NodeLink> link;
    std::string gpu;
    bool leaving = false;
    bool lost = false;
    std::optional<int64_t> share_id;
    Stopwatch age;

    [[nodiscard]] bool gone() const { return lost || (link && link->closed()); }
    [[nodiscard]] bool usable() const { return link && !gone() && !leaving; }
  };

  struct Share {
    int64_t wanted = 0;
    bool trial = false;
    bool short_of_bundles = false;
    bool has_workers = false;
  };

  /// Counts this allocator's bundles on one node.
  struct NodeUsage {
    int64_t held = 0;
    int64_t unplaced = 0;  ///< How many of those are not placed yet.
  };

  // The caller of these must hold `mutex_`.
  [[nodiscard]] int64_t demand() const;
  [[nodiscard]] std::string best_node(std::map<std::string, NodeUsage>& usage) const;
  void release_if_too_few();
  void release_surplus(int64_t surplus, Cluster::Orders& orders);
  void assign_bundles(int64_t share_id, const std::set<int64_t>& occupied);
  train::Allocation allocation_of(std::optional<int64_t> share_id);
  [[nodiscard]] std::string shortage() const;

  FitOptions options_;
  std::mutex mutex_;
  std::vector<ClusterNode> nodes_;
  std::set<std::string> refused_;
  std::map<int64_t, Reservation> bundles_;
  std::map<int64_t, Share> shares_;
  int64_t next_bundle_ = 0;
  int64_t next_share_id_ = 0;
  int64_t extra_wanted_ = 0;
  Stopwatch too_few_for_;  ///< How long it has held too few bundles for any run.
  double patience_seconds_;
  bool begun_ = false;  ///< A worker has been started.
  std::vector<std::string> warnings_;
  std::optional<std::string> failure_;
};

}  // namespace headrace
