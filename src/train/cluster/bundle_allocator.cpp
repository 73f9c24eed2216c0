#include "train/cluster/bundle_allocator.h"

#include <algorithm>
#include <random>
#include <tuple>
#include <utility>

#include "core/fail.h"
#include "core/random.h"
#include "train/cluster/node_link.h"

namespace headrace {
namespace {

/// A reservation that has not been placed by then will wait for other jobs, or for a new node.
constexpr double kPlacingSeconds = 1.5;

int64_t room_on(const ClusterNode& node, const FitOptions& options) {
  const double by_cpus = (node.cpus / options.cpus_per_worker.value()) + 1e-6;
  return static_cast<int64_t>(options.use_gpu ? std::min(by_cpus, node.gpus) : by_cpus);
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
  RunShare(std::shared_ptr<BundleAllocator> pool, int64_t id) : pool_(std::move(pool)), id_(id) {}
  RunShare(const RunShare&) = delete;
  RunShare& operator=(const RunShare&) = delete;
  ~RunShare() override {
    const std::scoped_lock lock(pool_->mutex_);
    pool_->bookings_.erase(id_);
    for (auto& [place, seat] : pool_->seats_) {
      if (seat.booking == id_) seat.booking.reset();
    }
  }

  train::WorkerSockets launch(int64_t place) override {
    const std::scoped_lock lock(pool_->mutex_);
    const auto seat = pool_->seats_.find(place);
    if (seat == pool_->seats_.end() || !seat->second.link) throw Error("its node is gone");
    pool_->begun_ = true;
    return seat->second.link->state().tunnel.ask_for_worker(
        pool_->options_.heartbeat_timeout_seconds);
  }

  std::optional<train::Allocation> seating(int64_t wanted,
                                           const std::set<int64_t>& occupied) override {
    const std::scoped_lock lock(pool_->mutex_);
    Booked& booked = pool_->bookings_.at(id_);
    booked.wanted = wanted;
    pool_->share_out(id_, occupied);
    train::Allocation seating = pool_->seating_of(id_);
    for (auto& [place, seat] : seating.seats) seat.leaving |= booked.trial && booked.short_of_seats;
    return seating;
  }

 private:
  std::shared_ptr<BundleAllocator> pool_;
  int64_t id_;
};

std::shared_ptr<Launcher> BundleAllocator::book(bool trial) {
  const std::scoped_lock lock(mutex_);
  const int64_t id = next_booking_++;
  bookings_[id] = {std::min(options_.capacity.value_or(options_.max_workers), options_.max_workers),
                   trial};
  share_out(id, {});
  return std::make_shared<RunShare>(shared_from_this(), id);
}

void BundleAllocator::share_out(int64_t booking, const std::set<int64_t>& occupied) {
  Booked& booked = bookings_.at(booking);
  int64_t held = 0;
  std::vector<Reservation*> empty;  // Its own first, so that it keeps its seats.
  std::map<std::string, std::vector<Reservation*>> free_by_node;
  const bool others_wait =
      std::any_of(bookings_.begin(), bookings_.find(booking),
                  [](const auto& earlier) { return earlier.second.short_of_seats; });
  for (auto& [place, seat] : seats_) {
    if (seat.booking == booking && occupied.contains(place)) {
      held += seat.usable() ? 1 : 0;
    } else if (seat.booking == booking) {
      seat.booking.reset();
      if (seat.usable()) empty.push_back(&seat);
    } else if (!seat.booking && seat.usable() && !others_wait) {
      free_by_node[seat.node].push_back(&seat);
    }
  }
  // Packed, the node with the most free seats comes first; spread, each node's first seat does.
  std::multimap<int64_t, Reservation*> by_turn;
  for (const auto& [node, seats] : free_by_node) {
    for (int64_t i = 0; i < std::ssize(seats); ++i) {
      by_turn.emplace(options_.placement == PlacementStrategy::kPack ? -std::ssize(seats) : i,
                      seats[i]);
    }
  }
  for (const auto& [turn, seat] : by_turn) empty.push_back(seat);
  booked.has_workers = !occupied.empty();
  booked.short_of_seats = booked.wanted > 0 && held + std::ssize(empty) < options_.min_workers;
  if (booked.trial && booked.short_of_seats) return;
  for (auto seat = empty.begin(); seat != empty.end() && held < booked.wanted; ++seat, ++held) {
    (*seat)->booking = booking;
  }
}

train::Allocation BundleAllocator::free_seats(int64_t wanted) {
  const std::scoped_lock lock(mutex_);
  spare_wanted_ = wanted;
  train::Allocation seating = seating_of(std::nullopt);
  const auto waits = [](const auto& booked) { return booked.second.short_of_seats; };
  if (std::ranges::any_of(bookings_, waits)) seating.seats.clear();
  return seating;
}

train::Allocation BundleAllocator::seating_of(std::optional<int64_t> booking) {
  train::Allocation seating{.warnings = std::exchange(warnings_, {}), .failure = failure_};
  bool coming = std::ssize(seats_) < demand();
  for (const auto& [place, seat] : seats_) {
    coming = coming || (!seat.link && (seat.placed || seat.age.seconds() < kPlacingSeconds));
    if (seat.booking != booking || !seat.link || seat.gone()) continue;
    const NodeLink::State& node = seat.link->state();
    seating.seats[place] = {node.agent, node.address, seat.gpu, seat.leaving};
  }
  // A start waits for all that are coming, since `batch_size` freezes the global batch.
  seating.settled = !coming;
  if (coming && !begun_) seating.seats.clear();
  if (seating.usable() < options_.min_workers) seating.shortage = shortage();
  return seating;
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
      std::ranges::count_if(seats_, [](const auto& seat) { return seat.second.usable(); });
  return fmt::format(
      "it needs {} workers with {:g} CPUs{} each, and the cluster's {} usable nodes have room for "
      "{}{}. The autoscaler, if there is one, has been asked for more",
      options_.min_workers, options_.cpus_per_worker.value(), options_.use_gpu ? " and a GPU" : "",
      nodes, room,
      room > held ? fmt::format(", of which {} are taken or out of reach", room - held) : "");
}

int64_t BundleAllocator::demand() const {
  int64_t seats = spare_wanted_;
  for (const auto& [id, booked] : bookings_) seats += booked.wanted;
  return seats;
}

std::string BundleAllocator::best_node(std::map<std::string, Claims>& claims) const {
  const ClusterNode* best = nullptr;
  const auto merit = [&](const ClusterNode& node) {
    const auto [held, unplaced] = claims[node.id];
    const int64_t left = room_left_on(node, options_) - unplaced;
    return std::tuple(left > 0, options_.placement == PlacementStrategy::kPack ? held : -held,
                      left);
  };
  for (const ClusterNode& node : nodes_) {
    const bool full = claims[node.id].held >= room_on(node, options_);
    if (node.draining || refused_.contains(node.id) || full) continue;
    if (best == nullptr || merit(node) > merit(*best)) best = &node;
  }
  if (best == nullptr) return {};
  ++claims[best->id].held;
  ++claims[best->id].unplaced;
  return best->id;
}

/// Those that have no resources yet go first.
void BundleAllocator::release_surplus(int64_t surplus, Cluster::Orders& orders) {
  for (const bool placed : {false, true}) {
    for (auto it = seats_.rbegin(); it != seats_.rend() && surplus > 0; ++it) {
      auto& [place, seat] = *it;
      if (seat.placed != placed || seat.booking || seat.leaving) continue;
      orders.release.push_back(place);
      --surplus;
    }
  }
  for (const int64_t place : orders.release) seats_.erase(place);
}

void BundleAllocator::make_way() {
  const auto placed =
      std::ranges::count_if(seats_, [](const auto& it) { return it.second.placed; });
  const auto works = [](const auto& booked) { return booked.second.has_workers; };
  if (placed == 0 || placed >= options_.min_workers || std::ranges::any_of(bookings_, works)) {
    useless_.lap();
  } else if (useless_.seconds() >= patience_seconds_) {
    for (auto& [place, seat] : seats_) seat.lost |= seat.placed;
    useless_.lap();
  }
}

Cluster::Orders BundleAllocator::decide(const std::vector<ClusterNode>& nodes) {
  const std::scoped_lock lock(mutex_);
  nodes_ = nodes;
  make_way();
  std::map<std::string_view, bool> draining;
  for (const ClusterNode& node : nodes) draining[node.id] = node.draining;
  Cluster::Orders orders;
  std::map<std::string, Claims> claims;
  int64_t staying = 0;
  for (auto& [place, seat] : seats_) {
    const auto node = draining.find(seat.node);
    seat.leaving |= seat.placed && node != draining.end() && node->second;
    if (seat.link && node == draining.end()) seat.link->close();
    if (seat.gone() || (seat.placed && refused_.contains(seat.node)) ||
        (seat.leaving && !seat.booking)) {
      orders.release.push_back(place);
    } else if (!seat.leaving) {
      ++claims[seat.node].held;
      claims[seat.node].unplaced += seat.placed ? 0 : 1;
      ++staying;
    }
  }
  for (const int64_t place : orders.release) seats_.erase(place);
  const int64_t wanted = demand();
  release_surplus(staying - wanted, orders);
  for (; staying < wanted; ++staying) {
    orders.reserve.emplace_back(next_seat_, best_node(claims));
    seats_[next_seat_++].node = orders.reserve.back().second;
  }
  return orders;
}

void BundleAllocator::placed(int64_t seat, const std::string& node) {
  const std::scoped_lock lock(mutex_);
  seats_.at(seat).node = node;
  seats_.at(seat).placed = true;
}

void BundleAllocator::ready(int64_t seat, const NodeLink& link, const std::string& gpu) {
  const std::scoped_lock lock(mutex_);
  seats_.at(seat).link = link;
  seats_.at(seat).gpu = gpu;
}

void BundleAllocator::lost(int64_t seat) {
  const std::scoped_lock lock(mutex_);
  seats_.at(seat).lost = true;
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
