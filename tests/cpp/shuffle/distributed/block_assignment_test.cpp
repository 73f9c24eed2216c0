#include "shuffle/distributed/block_assignment.h"

#include <gtest/gtest.h>

#include <algorithm>

namespace headrace::shuffle {
namespace {

std::vector<Range> equal_parts(int64_t count) {
  std::vector<Range> parts(count);
  for (int64_t i = 0; i < count; ++i) parts[i] = {10 * i, 10 * (i + 1)};
  return parts;
}

TEST(BlockAssignment, FollowsTheWeights) {
  const std::vector<size_t> owners = assign_blocks(equal_parts(700), {"a", "b", "c"}, {1, 4, 2});
  EXPECT_EQ(std::ranges::count(owners, 0), 100);
  EXPECT_EQ(std::ranges::count(owners, 1), 400);
}

TEST(BlockAssignment, SurvivorsKeepNearlyAllOfTheirBlocks) {
  const std::vector<Range> parts = equal_parts(1200);
  const std::vector<size_t> before = assign_blocks(parts, {"a", "b", "c", "d"}, {1, 1, 1, 1});
  const std::vector<size_t> after = assign_blocks(parts, {"a", "b", "c"}, {1, 1, 1});
  int moved = 0;
  for (size_t i = 0; i < parts.size(); ++i)
    moved += before[i] != 3 && before[i] != after[i] ? 1 : 0;
  EXPECT_LT(moved, 900 / 10);
}

}  // namespace

}  // namespace headrace::shuffle
