#include "train/cluster/bundle_allocator.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace headrace::train {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// A cluster that grants at once each seat for which the pool names a node.
class SeatPoolTest : public testing::Test {
 protected:
  void open(int64_t least, int64_t most, PlacementStrategy packing,
            double patience_seconds = 1000) {
    FitOptions options;
    options.min_workers = least;
    options.max_workers = most;
    options.cpus_per_worker = 2;
    options.placement = packing;
    options.use_gpu = use_gpu;
    pool = std::make_shared<BundleAllocator>(options, patience_seconds);
  }

  void grant() {
    for (const auto& [seat, node] : pool->decide(nodes).reserve) {
      if (node.empty()) continue;
      pool->placed(seat, node);
      pool->ready(seat, links.try_emplace(node, node, node).first->second, "");
    }
  }

  static std::multiset<std::string> addresses(const Allocation& seating) {
    std::multiset<std::string> found;
    for (const auto& [place, seat] : seating.seats) {
      if (!seat.leaving) found.insert(seat.address);
    }
    return found;
  }

  std::vector<ClusterNode> nodes = {{"a", 4}, {"b", 6}, {"c", 4}};
  bool use_gpu = false;
  std::map<std::string, NodeLink> links;
  std::shared_ptr<BundleAllocator> pool;
};

TEST_F(SeatPoolTest, PackingFillsTheLargestNodeFirst) {
  open(4, 4, PlacementStrategy::kPack);
  const auto run = pool->book(false);
  grant();
  EXPECT_THAT(addresses(run->seating(4, {}).value()), ElementsAre("a", "b", "b", "b"));
}

TEST_F(SeatPoolTest, PackingGoesByTheRoomThatOtherJobsLeave) {
  nodes[0].taken_cpus = 1;
  nodes[1].taken_cpus = 5;
  open(3, 3, PlacementStrategy::kPack);
  const auto run = pool->book(false);
  grant();
  EXPECT_THAT(addresses(run->seating(3, {}).value()), ElementsAre("a", "c", "c"));
}

TEST_F(SeatPoolTest, SpreadingPassesOverANodeWhoseGpusAreTaken) {
  for (ClusterNode& node : nodes) node.gpus = 2;
  nodes[1].taken_gpus = 2;
  use_gpu = true;
  open(4, 4, PlacementStrategy::kSpread);
  const auto run = pool->book(false);
  grant();
  EXPECT_THAT(addresses(run->seating(4, {}).value()), ElementsAre("a", "a", "c", "c"));
}

TEST_F(SeatPoolTest, ADrainingNodesSeatIsReplacedBeforeItIsGivenUp) {
  open(1, 3, PlacementStrategy::kSpread);
  const auto run = pool->book(false);
  grant();
  EXPECT_THAT(addresses(run->seating(3, {}).value()), ElementsAre("a", "b", "c"));
  nodes[2].draining = true;
  grant();
  const Allocation seating = run->seating(3, {0, 1, 2}).value();
  EXPECT_EQ(seating.seats.size(), 4);
  EXPECT_THAT(addresses(seating), ElementsAre("a", "b", "b"));
}

TEST_F(SeatPoolTest, SeatsThatAreTooFewAreGivenUpAndAskedForAgain) {
  open(8, 8, PlacementStrategy::kPack, 0);
  const auto run = pool->book(false);
  grant();
  const Cluster::Orders orders = pool->decide(nodes);
  EXPECT_EQ(orders.release.size(), 7);
  EXPECT_EQ(orders.reserve.size(), 7);
}

TEST_F(SeatPoolTest, ATrialGetsAllItsSeatsOrNone) {
  open(4, 4, PlacementStrategy::kPack);
  auto first = pool->book(true);
  grant();
  EXPECT_EQ(first->seating(4, {})->usable(), 4);
  const auto second = pool->book(true);
  grant();
  EXPECT_THAT(second->seating(4, {})->seats, IsEmpty());
  EXPECT_THAT(second->seating(4, {})->shortage, HasSubstr("3 usable nodes have room for 7"));
  first->launch(0);
  first.reset();
  EXPECT_EQ(second->seating(4, {})->usable(), 4);
}

}  // namespace

}  // namespace headrace::train
