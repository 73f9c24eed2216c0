#include "storage/remote/prefetched_file.h"

#include <gtest/gtest.h>

#include <array>
#include <thread>

#include "storage/memory_file.h"

namespace headrace::storage {
namespace {

constexpr int64_t kFileBytes = 4 * kGiB;

ReadRange whole(Range bytes) {
  return {.bytes = bytes, .wanted = bytes};
}

bool reads_right(const File& view, int64_t offset, int64_t bytes) {
  std::vector<std::byte> got(bytes);
  view.read(offset, got);
  for (int64_t i = 0; i < bytes; ++i) {
    if (got[i] != MemoryFile::byte_at(offset + i)) return false;
  }
  return true;
}

TEST(Prefetch, AViewGivesTheFilesBytesInAnyOrder) {
  const auto file = std::make_shared<MemoryFile>();
  const std::array ranges = {whole({10, 500}), whole({600, 900}), whole({kMiB, 3 * kMiB}),
                             ReadRange{{3 * kMiB, 9 * kMiB}, {5 * kMiB, 6 * kMiB}, 100}};
  Random random(1);
  for (const auto& view : prefetch(file, kFileBytes, ranges, BufferPool(0))) {
    for (int i = 0; i < 20; ++i) {
      EXPECT_TRUE(reads_right(*view, random.below(i % 2 == 0 ? 1000 : 9 * kMiB),
                              random.below(i % 3 == 0 ? kMiB : 100)));
    }
  }
}

TEST(Prefetch, ShortNeighboursShareARequestThatReachesANearEnd) {
  const std::array ranges = {whole({900'000, 901'000}), whole({4, 100}), whole({200, 300})};
  const std::vector<Range> expected = {{4, 300}, {900'000, 905'000}};
  EXPECT_EQ(FetchPlan(ranges, 905'000).requests, expected);
}

TEST(Prefetch, WhatIsFetchedAheadStaysWithinThePlannedMemory) {
  const auto file = std::make_shared<MemoryFile>();
  const std::array ranges = {whole({0, kGiB}), whole({kGiB, 3 * kGiB})};
  const int64_t planned = FetchPlan(ranges, kFileBytes).memory_bytes;
  EXPECT_LT(planned, 20 * kMiB);
  const auto views = prefetch(file, kFileBytes, ranges, BufferPool(0));
  EXPECT_TRUE(reads_right(*views[0], 0, 10 * kMiB));
  while (file->bytes_read() < 20 * kMiB) std::this_thread::yield();
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  EXPECT_LE(file->bytes_read() - (10 * kMiB), planned);
}

TEST(Prefetch, OnlyHeadersAreFetchedOnTheWayToTheWantedPartAndNothingAfterIt) {
  const auto file = std::make_shared<MemoryFile>();
  const std::array read_range = {ReadRange{{0, kGiB}, {50 * kMiB, 52 * kMiB}, kKiB}};
  const auto view = prefetch(file, kFileBytes, read_range, BufferPool(0)).front();
  for (int64_t page = 0; page < 50; ++page) EXPECT_TRUE(reads_right(*view, page * kMiB, kKiB));
  EXPECT_TRUE(reads_right(*view, 50 * kMiB, 2 * kMiB));
  EXPECT_EQ(file->bytes_read(), (50 * kKiB) + (2 * kMiB) + 1);
}

}  // namespace

}  // namespace headrace::storage
