#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "core/random.h"
#include "train/checkpoint/retention.h"
#include "train/driver/group_plan.h"
#include "train/shards/boxes.h"
#include "train/shards/holding.h"
#include "train/shards/neighbours.h"
#include "train/shards/shard_parts.h"

namespace headrace::train {
namespace {

Holding own_shard(int64_t shard, int64_t shards, int64_t steps, int64_t copies = 0) {
  return {{steps, 1}, {1, shard, shards}, StateVersion{steps, copies}};
}

Holding copied_shard(int64_t shard, int64_t shards, int64_t steps) {
  return {{steps, 0}, {1, shard, shards}, std::nullopt};
}

TEST(Holdings, TheNewestStateWithEveryShardCounts) {
  std::vector held = {own_shard(0, 2, 5), own_shard(0, 2, 6), copied_shard(1, 2, 5)};
  EXPECT_EQ(newest_whole(held).value().version.steps, 5);
  held.push_back(copied_shard(1, 2, 6));
  EXPECT_EQ(newest_whole(held).value().version.steps, 6);
}

TEST(Holdings, CopiesAloneMakeNoState) {
  EXPECT_FALSE(newest_whole(std::vector{copied_shard(0, 2, 5), copied_shard(1, 2, 5)}));
}

TEST(Holdings, OneRankThatChangedItsShardAfterTheCommitRulesOutTheCopies) {
  const std::vector held = {own_shard(0, 3, 5), own_shard(1, 3, 5, 1), copied_shard(2, 3, 5)};
  EXPECT_FALSE(newest_whole(held));
}

TEST(Holdings, ShardsOfTwoCutsAreNotMixed) {
  Holding other = own_shard(1, 2, 5);
  other.place.cut = 2;
  EXPECT_FALSE(newest_whole(std::vector{own_shard(0, 2, 5), other}));
}

TEST(Neighbours, ACopyIsOnAnotherHostAndTheLoadIsEvenWhereItCanBe) {
  Random random(make_key(1));
  for (int trial = 0; trial < 500; ++trial) {
    std::vector<int64_t> hosts(2 + random.below(10));
    const uint64_t count = 1 + random.below(4);
    for (int64_t& host : hosts) host = static_cast<int64_t>(random.below(count));
    int64_t largest = 0;
    for (const int64_t host : hosts) largest = std::max(largest, std::ranges::count(hosts, host));
    const int64_t others = std::ssize(hosts) - largest;
    const int64_t most = others == 0 ? 1 : (largest + others - 1) / others;
    const std::vector<int64_t> neighbours = neighbours_of(hosts);
    for (int64_t rank = 0; rank < std::ssize(hosts); ++rank) {
      EXPECT_NE(neighbours[rank], rank);
      EXPECT_TRUE(others == 0 || hosts[neighbours[rank]] != hosts[rank]);
      EXPECT_LE(std::ranges::count(neighbours, rank), most);
    }
  }
}

TEST(Neighbours, FewerWorkersFitOnlyAsFarAsTheirRoomGoes) {
  EXPECT_EQ(fewest_that_fit(8, 0.5), 4);
  EXPECT_EQ(fewest_that_fit(8, 0.9), 8);
  EXPECT_EQ(fewest_that_fit(8, 3), 8);
}

TEST(Boxes, StretchesFindEachByteOfAnInnerBox) {
  Random random(make_key(2));
  const auto draw = [&](int64_t below) { return static_cast<int64_t>(random.below(below)); };
  for (int trial = 0; trial < 300; ++trial) {
    Box outer;
    Box inner;
    for (int64_t axis = draw(4); axis > 0; --axis) {
      outer.offsets.push_back(draw(3));
      outer.sizes.push_back(1 + draw(3));
      inner.sizes.push_back(1 + draw(outer.sizes.back()));
      inner.offsets.push_back(outer.offsets.back() +
                              draw(outer.sizes.back() - inner.sizes.back() + 1));
    }
    std::vector<int64_t> expected;
    for (int64_t item = 0; item < volume_of(outer); ++item) {
      bool inside = true;
      for (int64_t axis = std::ssize(outer.sizes) - 1, rest = item; axis >= 0; --axis) {
        const int64_t at = outer.offsets[axis] + (rest % outer.sizes[axis]) - inner.offsets[axis];
        inside = inside && at >= 0 && at < inner.sizes[axis];
        rest /= outer.sizes[axis];
      }
      if (inside) expected.insert(expected.end(), {2 * item, (2 * item) + 1});
    }
    const int64_t offset = draw(std::ssize(expected));
    expected.erase(expected.begin(), expected.begin() + offset);
    std::vector<int64_t> found(expected.size());
    for_each_stretch(outer, inner, 2, offset, std::ssize(found),
                     [&](int64_t there, int64_t here, int64_t size) {
                       std::iota(found.begin() + here, found.begin() + here + size, there);
                     });
    EXPECT_EQ(found, expected);
  }
}

std::vector<int64_t> workers_in(const std::vector<Candidate>& candidates) {
  std::vector<int64_t> workers(candidates.size());
  std::ranges::transform(candidates, workers.begin(), &Candidate::worker);
  return workers;
}

TEST(GroupPlan, ReplicasStayOnOneHostAndWorkersKeepTheirShards) {
  std::vector<Candidate> idle = {{0, "a", {own_shard(1, 2, 5)}},
                                 {1, "b", {own_shard(1, 2, 5)}},
                                 {2, "c", {own_shard(0, 2, 5)}},
                                 {3, "b", {own_shard(0, 2, 5)}},
                                 {4, "a", {}}};
  plan_group(idle, 4, 2, newest_whole(holdings_of(idle)));
  EXPECT_EQ(workers_in(idle), (std::vector<int64_t>{4, 0, 3, 1, 2}));
}

TEST(GroupPlan, HalfOfARingOfCopiesKeepsEveryShard) {
  std::vector<Candidate> idle(8);
  for (int64_t rank = 0; rank < 8; ++rank) {
    idle[rank] = {rank, "", {own_shard(rank, 8, 5), copied_shard((rank + 7) % 8, 8, 5)}};
  }
  const Holding state = newest_whole(holdings_of(idle)).value();
  plan_group(idle, 4, 1, state);
  EXPECT_TRUE(make_whole(holdings_of(std::span(idle).first(4)), state));
}

/// Whether a checkpoint of step 6 counts, if its second part comes after a new group has `state`.
bool counts_after_a_group_with(const std::optional<Holding>& state) {
  Checkpoint part{.name = checkpoint_name(1, 0), .state = {.version = {6, 1}}, .shards = 2};
  ShardParts parts;
  parts.note_group(1, std::nullopt);
  part.part = {.shard = 0, .leads = true};
  EXPECT_FALSE(parts.add(part).has_value());
  parts.note_group(2, state);
  part.part = {.shard = 1};
  return parts.add(part).has_value();
}

TEST(ShardParts, ALateCheckpointCountsUnlessTheRunHasGoneBackBehindIt) {
  EXPECT_TRUE(counts_after_a_group_with(own_shard(0, 2, 6)));
  EXPECT_TRUE(counts_after_a_group_with(own_shard(0, 2, 7)));
  EXPECT_FALSE(counts_after_a_group_with(own_shard(0, 2, 5)));
  EXPECT_FALSE(counts_after_a_group_with(std::nullopt));
}

}  // namespace
}  // namespace headrace::train
