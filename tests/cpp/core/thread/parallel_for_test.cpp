#include "core/thread/parallel_for.h"

#include <gtest/gtest.h>

#include <atomic>
#include <vector>

#include "core/thread/cancellation.h"
#include "headrace/error.h"
#include "headrace/interrupt.h"

namespace headrace {
namespace {

TEST(ParallelFor, VisitsEachIndexOnce) {
  std::vector<int> visits(1000);
  parallel_for(std::ssize(visits), 4, [&](int64_t index, int /*worker*/) { ++visits[index]; });
  EXPECT_EQ(visits, std::vector(1000, 1));
}

TEST(ParallelFor, AFailureStopsTheOthersAndReachesTheCaller) {
  const auto body = [](int64_t index, int /*worker*/) {
    if (index == 2) throw DataError("bad");
    sleep_cancellably(std::chrono::hours(1));
  };
  EXPECT_THROW(parallel_for(100, 3, body), DataError);
}

TEST(ParallelFor, InterruptingTheCallerStopsItsThreads) {
  std::atomic<bool> started = false;
  const InterruptScope scope([&] {
    if (started) throw StateError("interrupted");
  });
  const auto body = [&](int64_t /*index*/, int /*worker*/) {
    started = true;
    sleep_cancellably(std::chrono::hours(1));
  };
  EXPECT_THROW(parallel_for(100, 3, body), StateError);
}

}  // namespace

}  // namespace headrace
