#include "train/cluster/bundle_allocator.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <tuple>
#include <utility>

#include "core/fail.h"
#include "core/random.h"
#include "train/cluster/node_link.h"
#include "train/fit_options.h"

namespace headrace {
namespace {

/// A bundle that is not placed within this time is probably waiting for other jobs or for a new
/// node.
constexpr double kPlacingSeconds = 1.5;

int64_t room_on(const ClusterNode& node, const FitOptions& options) {
  const double by_cpus = (node.cpus / options.cpus_per_worker.value()) + 1e-6;
  if (!options.use_gpu) return static_cast<int64_t>(by_cpus);
  // A worker's share cannot span two GPUs, so what is left over on each whole one is lost.
  const double whole = std::floor(node.gpus);
  const double by_gpus = (whole * static_cast<double>(train::workers_per_gpu(options))) +
                         ((node.gpus - whole) / options.gpus_per_worker) + 1e-6;
  return static_cast<int64_t>(std::min(by_cpus, by_gpus));
}

int64_t room_left_on(const ClusterNode& node, const FitOptions& options) {
  return room_on({node.id, node.cpus - node.taken_cpus, node.gpus - node.taken_gpus}, options);
}

}  // namespace

BundleAllocator::BundleAllocator(FitOptions options, double patience_seconds)
    : options_(std::move(options)),
      patience_seconds_(patience_seconds * Random(std::random_device()()).uniform(1, 2)) {}

class BundleAllocator::RunShare : public Launcher {
 public:
  RunShare(std::shared_ptr<BundleAllocator> allocator, int64_t id)
      : allocator_(std::move(allocator)), id_(id) {}
  RunShare(const RunShare&) = delete;
  RunShare& operator=(const RunShare&) = delete;
  ~RunShare() override {
    const std::scoped_lock lock(allocator_->mutex_);
    allocator_->shares_.erase(id_);
    for (auto& [place, bundle] : allocator_->bundles_) {
      if (bundle.share_id == id_) bundle.share_id.reset();
    }
  }

  train::WorkerSockets launch(int64_t place) override {
    const std::scoped_lock lock(allocator_->mutex_);
    const auto bundle = allocator_->bundles_.find(place);
    if (bundle == allocator_->bundles_.end() || !bundle->second.link)
      throw Error("its node is gone");
    allocator_->begun_ = true;
    return bundle->second.link->state().tunnel.ask_for_worker(
        allocator_->options_.heartbeat_timeout_seconds);
  }

  std::optional<train::Allocation> allocate(int64_t wanted,
                                            const std::set<int64_t>& occupied) override {
    const std::scoped_lock lock(allocator_->mutex_);
    Share& share = allocator_->shares_.at(id_);
    share.wanted = wanted;
    allocator_->assign_bundles(id_, occupied);
    train::Allocation allocation = allocator_->allocation_of(id_);
    for (auto& [place, bundle] : allocation.bundles)
      bundle.leaving |= share.trial && share.short_of_bundles;
    return allocation;
  }

 private:
  std::shared_ptr<BundleAllocator> allocator_;
  int64_t id_;
};

std::shared_ptr<Launcher> BundleAllocator::add_run(bool trial) {
  const std::scoped_lock lock(mutex_);
  const int64_t id = next_share_id_++;
  shares_[id] = {std::min(options_.capacity.value_or(options_.max_workers), options_.max_workers),
                 trial};
  assign_bundles(id, {});
  return std::make_shared<RunShare>(shared_from_this(), id);
}

void BundleAllocator::assign_bundles(int64_t share_id, const std::set<int64_t>& occupied) {
  Share& share = shares_.at(share_id);
  int64_t held = 0;
  std::vector<Reservation*> empty;  // The run's own bundles come first, so that it keeps them.
  std::map<std::string, std::vector<Reservation*>> free_by_node;
  const bool others_wait =
      std::any_of(shares_.begin(), shares_.find(share_id),
                  [](const auto& earlier) { return earlier.second.short_of_bundles; });
  for (auto& [place, bundle] : bundles_) {
    if (bundle.share_id == share_id && occupied.contains(place)) {
      held += bundle.usable() ? 1 : 0;
    } else if (bundle.share_id == share_id) {
      bundle.share_id.reset();
      if (bundle.usable()) empty.push_back(&bundle);
    } else if (!bundle.share_id && bundle.usable() && !others_wait) {
      free_by_node[bundle.node].push_back(&bundle);
    }
  }
  // To pack, take first from the node with the most free bundles. To spread, take one from each
  // node in turn.
  std::multimap<int64_t, Reservation*> by_priority;
  for (const auto& [node, bundles] : free_by_node) {
    for (int64_t i = 0; i < std::ssize(bundles); ++i) {
      by_priority.emplace(options_.placement == PlacementStrategy::kPack ? -std::ssize(bundles) : i,
                          bundles[i]);
    }
  }
  for (const auto& [priority, bundle] : by_priority) empty.push_back(bundle);
  share.has_workers = !occupied.empty();
  share.short_of_bundles = share.wanted > 0 && held + std::ssize(empty) < options_.min_workers;
  if (share.trial && share.short_of_bundles) return;
  for (auto bundle = empty.begin(); bundle != empty.end() && held < share.wanted;
       ++bundle, ++held) {
    (*bundle)->share_id = share_id;
  }
}

train::Allocation BundleAllocator::free_bundles(int64_t wanted) {
  const std::scoped_lock lock(mutex_);
  extra_wanted_ = wanted;
  train::Allocation allocation = allocation_of(std::nullopt);
  const auto waits = [](const auto& share) { return share.second.short_of_bundles; };
  if (std::ranges::any_of(shares_, waits)) allocation.bundles.clear();
  return allocation;
}

train::Allocation BundleAllocator::allocation_of(std::optional<int64_t> share_id) {
  train::Allocation allocation{.warnings = std::exchange(warnings_, {}), .failure = failure_};
  bool coming = std::ssize(bundles_) < demand();
  for (const auto& [place, bundle] : bundles_) {
    coming = coming || (!bundle.link && (bundle.placed || bundle.age.seconds() < kPlacingSeconds));
    if (bundle.share_id != share_id || !bundle.link || bundle.gone()) continue;
    const NodeLink::State& node = bundle.link->state();
    allocation.bundles[place] = {node.agent, node.address, bundle.gpu, bundle.leaving};
  }
  // The first group waits for all bundles that are about to be ready, because its size fixes the
  // global batch that `batch_size` implies.
  allocation.settled = !coming;
  if (coming && !begun_) allocation.bundles.clear();
  if (allocation.usable() < options_.min_workers) allocation.shortage = shortage();
  return allocation;
}

std::string BundleAllocator::shortage() const {
  int64_t room = 0;
  int64_t nodes = 0;
  for (const ClusterNode& node : nodes_) {
    if (node.draining || node.cpus <= 0 || refused_.contains(node.id)) continue;
    ++nodes;
    room += room_on(node, options_);
  }
  const auto held =
      std::ranges::count_if(bundles_, [](const auto& bundle) { return bundle.second.usable(); });
  return fmt::format(
      "it needs {} workers with {:g} CPUs{} each, and the cluster's {} usable nodes have room for "
      "{}{}. The autoscaler, if there is one, has been asked for more",
      options_.min_workers, options_.cpus_per_worker.value(),
      options_.use_gpu ? " and " + train::gpu_share_in_words(options_) : "", nodes, room,
      room > held ? fmt::format(", of which {} are taken or out of reach", room - held) : "");
}

int64_t BundleAllocator::demand() const {
  int64_t bundles = extra_wanted_;
  for (const auto& [id, share] : shares_) bundles += share.wanted;
  return bundles;
}

std::string BundleAllocator::best_node(std::map<std::string, NodeUsage>& usage) const {
  const ClusterNode* best = nullptr;
  const auto merit = [&](const ClusterNode& node) {
    const auto [held, unplaced] = usage[node.id];
    const int64_t left = room_left_on(node, options_) - unplaced;
    return std::tuple(left > 0, options_.placement == PlacementStrategy::kPack ? held : -held,
                      left);
  };
  for (const ClusterNode& node : nodes_) {
    const bool full = usage[node.id].held >= room_on(node, options_);
    if (node.draining || refused_.contains(node.id) || full) continue;
    if (best == nullptr || merit(node) > merit(*best)) best = &node;
  }
  if (best == nullptr) return {};
  ++usage[best->id].held;
  ++usage[best->id].unplaced;
  return best->id;
}

/// Releases bundles that no run uses, beginning with those that are not placed yet.
void BundleAllocator::release_surplus(int64_t surplus, Cluster::Orders& orders) {
  for (const bool placed : {false, true}) {
    for (auto it = bundles_.rbegin(); it != bundles_.rend() && surplus > 0; ++it) {
      auto& [place, bundle] = *it;
      if (bundle.placed != placed || bundle.share_id || bundle.leaving) continue;
      orders.release.push_back(place);
      --surplus;
    }
  }
  for (const int64_t place : orders.release) bundles_.erase(place);
}

void BundleAllocator::release_if_too_few() {
  const auto placed =
      std::ranges::count_if(bundles_, [](const auto& it) { return it.second.placed; });
  const auto works = [](const auto& share) { return share.second.has_workers; };
  if (placed == 0 || placed >= options_.min_workers || std::ranges::any_of(shares_, works)) {
    too_few_for_.lap();
  } else if (too_few_for_.seconds() >= patience_seconds_) {
    for (auto& [place, bundle] : bundles_) bundle.lost |= bundle.placed;
    too_few_for_.lap();
  }
}

Cluster::Orders BundleAllocator::decide(const std::vector<ClusterNode>& nodes) {
  const std::scoped_lock lock(mutex_);
  nodes_ = nodes;
  release_if_too_few();
  std::map<std::string_view, bool> draining;
  for (const ClusterNode& node : nodes) draining[node.id] = node.draining;
  Cluster::Orders orders;
  std::map<std::string, NodeUsage> usage;
  int64_t staying = 0;
  for (auto& [place, bundle] : bundles_) {
    const auto node = draining.find(bundle.node);
    bundle.leaving |= bundle.placed && node != draining.end() && node->second;
    if (bundle.link && node == draining.end()) bundle.link->close();
    if (bundle.gone() || (bundle.placed && refused_.contains(bundle.node)) ||
        (bundle.leaving && !bundle.share_id)) {
      orders.release.push_back(place);
    } else if (!bundle.leaving) {
      ++usage[bundle.node].held;
      usage[bundle.node].unplaced += bundle.placed ? 0 : 1;
      ++staying;
    }
  }
  for (const int64_t place : orders.release) bundles_.erase(place);
  const int64_t wanted = demand();
  release_surplus(staying - wanted, orders);
  for (; staying < wanted; ++staying) {
    orders.reserve.emplace_back(next_bundle_, best_node(usage));
    bundles_[next_bundle_++].node = orders.reserve.back().second;
  }
  return orders;
}

void BundleAllocator::placed(int64_t bundle, const std::string& node) {
  const std::scoped_lock lock(mutex_);
  bundles_.at(bundle).node = node;
  bundles_.at(bundle).placed = true;
}

void BundleAllocator::ready(int64_t bundle, const NodeLink& link, const std::string& gpu) {
  const std::scoped_lock lock(mutex_);
  bundles_.at(bundle).link = link;
  bundles_.at(bundle).gpu = gpu;
}

void BundleAllocator::lost(int64_t bundle) {
  const std::scoped_lock lock(mutex_);
  bundles_.at(bundle).lost = true;
}

void BundleAllocator::refuse(const std::string& node, const std::string& reason) {
  const std::scoped_lock lock(mutex_);
  if (!refused_.insert(node).second) return;
  if (begun_) warnings_.push_back(reason + ". The run goes on without that node");
  if (!begun_ && !failure_) failure_ = reason;
}

void BundleAllocator::fail(const std::string& reason) {
  const std::scoped_lock lock(mutex_);
  if (!failure_) failure_ = reason;
}

}  // namespace headrace
