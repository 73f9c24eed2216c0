#include "storage/s3/memory_pool.h"

#include <arrow/status.h>
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>

#include "core/arithmetic.h"

namespace headrace::storage {
namespace {

TEST(S3MemoryPool, AnUploadsBufferGoesBackToTheSystemEveryTime) {
  constexpr int64_t kPartBytes = 10 * kMiB;
  for (int upload = 0; upload < 3; ++upload) {
    uint8_t* buffer = nullptr;
    ASSERT_TRUE(s3_memory_pool()->Allocate(kPartBytes, &buffer).ok());
    unsigned char resident = 0;
    ASSERT_EQ(mincore(buffer, 1, &resident), 0);
    s3_memory_pool()->Free(buffer, kPartBytes);
    ASSERT_EQ(mincore(buffer, 1, &resident), -1);
    EXPECT_EQ(errno, ENOMEM);
  }
}

TEST(S3MemoryPool, ABufferKeepsItsBytesThroughEverySize) {
  int64_t size = 0;
  uint8_t* buffer = nullptr;
  ASSERT_TRUE(s3_memory_pool()->Allocate(size, &buffer).ok());
  for (const int64_t next : {kKiB, kMiB - 1, kMiB, 10 * kMiB, 2 * kMiB, kKiB, int64_t{0}}) {
    std::fill_n(buffer, size, 7);
    ASSERT_TRUE(s3_memory_pool()->Reallocate(size, next, &buffer).ok());
    const int64_t kept = std::min(size, next);
    EXPECT_EQ(std::count(buffer, buffer + kept, 7), kept);
    size = next;
  }
  s3_memory_pool()->Free(buffer, size);
}

}  // namespace

}  // namespace headrace::storage
