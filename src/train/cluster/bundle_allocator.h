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

/// Decides which seats to have a cluster reserve, and shares them out among the runs that have
/// booked some: one `fit`, or a search's trials. Thread-safe.
class BundleAllocator : public std::enable_shared_from_this<BundleAllocator> {
 public:
  /// Seats that are too few for a run are given up, and asked for again, after one to two times
  /// `patience_seconds`: else two jobs could each hold a part of what both need.
  explicit BundleAllocator(FitOptions options, double patience_seconds = 20);

  [[nodiscard]] const FitOptions& options() const { return options_; }

  // For the adapter, through `Cluster`.

  Cluster::Orders decide(const std::vector<ClusterNode>& nodes);
  void placed(int64_t seat, const std::string& node);
  void ready(int64_t seat, const NodeLink& link, const std::string& gpu);
  void lost(int64_t seat);
  void refuse(const std::string& node, const std::string& reason);
  void fail(const std::string& reason);

  // For runs.

  /// Earlier bookings are served first. A trial that falls below its least gives up all its seats,
  /// so that none can hold a part of what another needs.
  std::shared_ptr<Launcher> book(bool trial);

  /// Keeps so many more seats reserved, for trials to come, and tells what no run has taken.
  train::Allocation free_seats(int64_t wanted);

 private:
  class RunShare;

  struct Reservation {
    std::string node;  ///< Until it is placed, the one that was asked for.
    bool placed = false;
    std::optional<NodeLink> link;
    std::string gpu;
    bool leaving = false;
    bool lost = false;
    std::optional<int64_t> booking;
    Stopwatch age;

    [[nodiscard]] bool gone() const { return lost || (link && link->closed()); }
    [[nodiscard]] bool usable() const { return link && !gone() && !leaving; }
  };

  struct Booked {
    int64_t wanted = 0;
    bool trial = false;
    bool short_of_seats = false;
    bool has_workers = false;
  };

  /// This pool's seats on one node.
  struct Claims {
    int64_t held = 0;
    int64_t unplaced = 0;  ///< Those of them that have not been seen on the node yet.
  };

  // These need the lock.
  [[nodiscard]] int64_t demand() const;
  [[nodiscard]] std::string best_node(std::map<std::string, Claims>& claims) const;
  void make_way();
  void release_surplus(int64_t surplus, Cluster::Orders& orders);
  void share_out(int64_t booking, const std::set<int64_t>& occupied);
  train::Allocation seating_of(std::optional<int64_t> booking);
  [[nodiscard]] std::string shortage() const;

  FitOptions options_;
  std::mutex mutex_;
  std::vector<ClusterNode> nodes_;
  std::set<std::string> refused_;
  std::map<int64_t, Reservation> seats_;
  std::map<int64_t, Booked> bookings_;
  int64_t next_seat_ = 0;
  int64_t next_booking_ = 0;
  int64_t spare_wanted_ = 0;
  Stopwatch useless_;  ///< Since it has held too few seats to do anything.
  double patience_seconds_;
  bool begun_ = false;  ///< A worker has been started.
  std::vector<std::string> warnings_;
  std::optional<std::string> failure_;
};

}  // namespace headrace
