#include "shuffle/stream/segment_queue.h"

#include <gtest/gtest.h>

#include <atomic>
#include <vector>

namespace headrace::shuffle {
namespace {

constexpr int64_t kSegmentRows = 1000;

/// Its segments take a byte for each row, which is ten times its estimate.
class UnderestimatingLoader : public SegmentLoader {
 public:
  [[nodiscard]] int64_t bytes(const order::Segment& /*segment*/) const override {
    return kSegmentRows / 10;
  }
  RecordTable load(const order::Segment& /*segment*/) override {
    ++loads;
    return {layout_, kSegmentRows, 1, BufferPool(0)};
  }
  void find_slots(const order::Segment& /*segment*/, Range /*items*/,
                  std::span<int64_t> /*slots*/) const override {}

  std::atomic<int> loads = 0;

 private:
  dataset::RecordLayout layout_{Schema{{.name = "x"}}};
};

/// Runs some steps of one segment each, waits for `last_segment`, and counts the loads. The queue's
/// one thread takes its next segment before it lets a waiter go on, so the count needs no timing.
int loads_until(int64_t resident_bytes, int64_t steps, int64_t last_segment) {
  const std::vector<int64_t> blocks = {0, 50 * kSegmentRows};
  const order::StepSequence sequence({.rows = blocks.back(), .global_batch_size = kSegmentRows}, {},
                                     blocks, {});
  UnderestimatingLoader loader;
  {
    SegmentQueue queue(sequence, loader,
                       {.segment_rows = kSegmentRows, .resident_bytes = resident_bytes});
    for (int64_t step = 0; step < steps; ++step) {
      queue.wait_for(0, 0, step * kSegmentRows);
      queue.retire(step + 1);
    }
    queue.wait_for(0, 0, last_segment * kSegmentRows);
  }
  return loader.loads;
}

TEST(SegmentQueue, StopsLoadingAheadOnceSegmentsTurnOutLargerThanTheirEstimates) {
  EXPECT_EQ(loads_until(2500, 0, 2), 3);
}

TEST(SegmentQueue, LoadsAheadAgainAsStepsFreeMemory) {
  EXPECT_EQ(loads_until(2500, 5, 7), 8);
}

TEST(SegmentQueue, LoadsTheSegmentsOfTheCurrentStepWhateverTheLimit) {
  EXPECT_EQ(loads_until(0, 5, 5), 6);
}

}  // namespace

}  // namespace headrace::shuffle
