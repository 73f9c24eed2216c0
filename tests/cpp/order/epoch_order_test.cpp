#include "order/epoch_order.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <set>
#include <vector>

namespace headrace::order {
namespace {

const std::vector<int64_t> kBlocks = {0, 7, 8, 40, 41, 90, 150, 163, 211};

std::vector<int64_t> whole(const OrderSpec& spec, int64_t epoch = 0) {
  const EpochOrder order(spec, kBlocks, epoch);
  std::vector<int64_t> ids(order.rows());
  for (int64_t position = 0; position < order.rows(); ++position) {
    ids[position] = order.row_at(position);
  }
  return ids;
}

TEST(EpochOrder, EveryModeHoldsEveryRowOnce) {
  const std::vector<int64_t> in_order = whole({});
  for (int64_t id = 0; id < kBlocks.back(); ++id) ASSERT_EQ(in_order[id], id);
  for (const OrderSpec& spec : std::vector<OrderSpec>{{Shuffle::kGlobal, 1},
                                                      {Shuffle::kBlocks, 1},
                                                      {Shuffle::kBlocks, 1, 5},
                                                      {Shuffle::kWindow, 1, 4, 16},
                                                      {Shuffle::kWindow, 1, 300, 16},
                                                      {Shuffle::kWindow, 1, 3, 1000}}) {
    std::vector<int64_t> ids = whole(spec);
    EXPECT_NE(ids, in_order);
    EXPECT_NE(ids, whole(spec, 1));
    std::ranges::sort(ids);
    EXPECT_EQ(ids, in_order);
  }
}

TEST(EpochOrder, UnshuffledLanesTakeTurnsOverEvenPartsOfFileOrder) {
  const int64_t rows = kBlocks.back();
  for (const int64_t lanes : {1, 2, 5, 16, 211, 300}) {
    const OrderSpec spec = resolve_order(Shuffle::kNone, 7, lanes, 0, 8);
    const EpochOrder order(spec, kBlocks, 3);
    int64_t id = 0;
    for (int64_t lane = 0; lane < lanes; ++lane) {
      std::vector<int64_t> expected;
      for (int64_t position = lane; position < rows; position += lanes) {
        ASSERT_EQ(order.row_at(position), id) << lanes << " " << position;
        expected.push_back(id++);
      }
      const Range items{0, std::ssize(expected)};
      std::vector<int64_t> ids(items.size());
      order.sources({lane, items}, ids);
      order.sources_to_ids(lane, ids);
      ASSERT_EQ(ids, expected);
      std::vector<int64_t> read;
      for (const BlockRun& run : order.block_runs(lane, items)) {
        for (int64_t row = run.ids.begin; row < run.ids.end; ++row) read.push_back(row);
      }
      ASSERT_EQ(read, expected);
    }
  }
}

TEST(EpochOrder, SeedAndEpochDoNotStandInForEachOther) {
  EXPECT_NE(whole({Shuffle::kGlobal, 1}, 0), whole({Shuffle::kGlobal, 0}, 1));
}

TEST(EpochOrder, BlocksKeepTheirRowsInOrder) {
  const std::vector<int64_t> ids = whole({Shuffle::kBlocks, 3});
  for (size_t i = 1; i < ids.size(); ++i) {
    EXPECT_TRUE(ids[i] == ids[i - 1] + 1 || std::ranges::binary_search(kBlocks, ids[i]));
  }
}

TEST(EpochOrder, AWindowHoldsOneRangeOfItsLaneOfTheBlockOrder) {
  constexpr int64_t kLanes = 4;
  constexpr int64_t kWindow = 16;
  const OrderSpec spec{Shuffle::kWindow, 3, kLanes, kWindow};
  const EpochOrder order(spec, kBlocks, 0);
  const std::vector<int64_t> sequence = whole({Shuffle::kBlocks, 3});
  const std::vector<int64_t> ids = whole(spec);
  auto next = sequence.begin();
  for (int64_t lane = 0; lane < kLanes; ++lane) {
    for (int64_t first = 0; first < order.lane_rows(lane); first += kWindow) {
      const Range items{first, std::min(first + kWindow, order.lane_rows(lane))};
      const std::vector<int64_t> expected(next, next + items.size());
      next += items.size();
      std::set<int64_t> held;
      for (int64_t item = items.begin; item < items.end; ++item)
        held.insert(ids[(item * kLanes) + lane]);
      EXPECT_EQ(held, std::set(expected.begin(), expected.end()));
      std::vector<int64_t> read;
      for (const BlockRun& run : order.block_runs(lane, items)) {
        for (int64_t id = run.ids.begin; id < run.ids.end; ++id) read.push_back(id);
      }
      EXPECT_EQ(read, expected);
    }
  }
  EXPECT_EQ(next, sequence.end());
}

TEST(EpochOrder, TheDefaultWindowFollowsTheSizeOfARow) {
  const auto window = [](int64_t row_bytes) {
    return resolve_order(Shuffle::kWindow, 0, 0, 0, row_bytes);
  };
  EXPECT_EQ(window(168), (OrderSpec{Shuffle::kWindow, 0, 16, 32768}));
  EXPECT_EQ(window(1).window_rows, 65536);
  EXPECT_EQ(window(110'000).window_rows, 64);
  EXPECT_EQ(window(10'000'000).window_rows, 16);
}

}  // namespace

}  // namespace headrace::order
