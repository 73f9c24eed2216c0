#include "train/cluster/bundle_allocator.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace headrace::train {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// A cluster that at once grants each bundle for which the allocator names a node.
class BundleAllocatorTest : public testing::Test {
 protected:
  void open(int64_t min, int64_t max, PlacementStrategy placement, double patience_seconds = 1000) {
    FitOptions options;
    options.min_workers = min;
    options.max_workers = max;
    options.cpus_per_worker = 2;
    options.placement = placement;
    options.use_gpu = use_gpu;
    options.gpus_per_worker = gpus_per_worker;
    allocator = std::make_shared<BundleAllocator>(options, patience_seconds);
  }

  void grant() {
    for (const auto& [bundle, node] : allocator->decide(nodes).reserve) {
      if (node.empty()) continue;
      allocator->placed(bundle, node);
      allocator->ready(bundle, links.try_emplace(node, node, node).first->second, "");
    }
  }

  static std::multiset<std::string> addresses(const Allocation& allocation) {
    std::multiset<std::string> found;
    for (const auto& [place, bundle] : allocation.bundles) {
      if (!bundle.leaving) found.insert(bundle.address);
    }
    return found;
  }

  std::vector<ClusterNode> nodes = {{"a", 4}, {"b", 6}, {"c", 4}};
  bool use_gpu = false;
  double gpus_per_worker = 1;
  std::map<std::string, NodeLink> links;
  std::shared_ptr<BundleAllocator> allocator;
};

TEST_F(BundleAllocatorTest, PackingFillsTheLargestNodeFirst) {
  open(4, 4, PlacementStrategy::kPack);
  const auto run = allocator->add_run(false);
  grant();
  EXPECT_THAT(addresses(run->allocate(4, {}).value()), ElementsAre("a", "b", "b", "b"));
}

TEST_F(BundleAllocatorTest, PackingGoesByTheRoomThatOtherJobsLeave) {
  nodes[0].taken_cpus = 1;
  nodes[1].taken_cpus = 5;
  open(3, 3, PlacementStrategy::kPack);
  const auto run = allocator->add_run(false);
  grant();
  EXPECT_THAT(addresses(run->allocate(3, {}).value()), ElementsAre("a", "c", "c"));
}

TEST_F(BundleAllocatorTest, SpreadingPassesOverANodeWhoseGpusAreTaken) {
  for (ClusterNode& node : nodes) node.gpus = 2;
  nodes[1].taken_gpus = 2;
  use_gpu = true;
  open(4, 4, PlacementStrategy::kSpread);
  const auto run = allocator->add_run(false);
  grant();
  EXPECT_THAT(addresses(run->allocate(4, {}).value()), ElementsAre("a", "a", "c", "c"));
}

TEST_F(BundleAllocatorTest, ANodeHoldsAsManySharesAsFitEachOfItsGpus) {
  nodes = {{"a", 100, 2}};
  use_gpu = true;
  gpus_per_worker = 0.4;
  open(5, 5, PlacementStrategy::kPack);
  const auto run = allocator->add_run(false);
  grant();
  EXPECT_THAT(run->allocate(5, {}).value().shortage,
              testing::ContainsRegex("and 0.4 of a GPU each.*room for 4"));
}

TEST_F(BundleAllocatorTest, ADrainingNodesBundleIsReplacedBeforeItIsReleased) {
  open(1, 3, PlacementStrategy::kSpread);
  const auto run = allocator->add_run(false);
  grant();
  EXPECT_THAT(addresses(run->allocate(3, {}).value()), ElementsAre("a", "b", "c"));
  nodes[2].draining = true;
  grant();
  const Allocation allocation = run->allocate(3, {0, 1, 2}).value();
  EXPECT_EQ(allocation.bundles.size(), 4);
  EXPECT_THAT(addresses(allocation), ElementsAre("a", "b", "b"));
}

TEST_F(BundleAllocatorTest, BundlesThatAreTooFewAreReleasedAndRequestedAgain) {
  open(8, 8, PlacementStrategy::kPack, 0);
  const auto run = allocator->add_run(false);
  grant();
  const Cluster::Orders orders = allocator->decide(nodes);
  EXPECT_EQ(orders.release.size(), 7);
  EXPECT_EQ(orders.reserve.size(), 7);
}

TEST_F(BundleAllocatorTest, ATrialGetsAllItsBundlesOrNone) {
  open(4, 4, PlacementStrategy::kPack);
  auto first = allocator->add_run(true);
  grant();
  EXPECT_EQ(first->allocate(4, {})->usable(), 4);
  const auto second = allocator->add_run(true);
  grant();
  EXPECT_THAT(second->allocate(4, {})->bundles, IsEmpty());
  EXPECT_THAT(second->allocate(4, {})->shortage, HasSubstr("3 usable nodes have room for 7"));
  first->launch(0);
  first.reset();
  EXPECT_EQ(second->allocate(4, {})->usable(), 4);
}

}  // namespace

}  // namespace headrace::train
