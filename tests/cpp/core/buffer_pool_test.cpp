#include "core/buffer_pool.h"

#include <gtest/gtest.h>

#include <cstring>

#include "core/arithmetic.h"

namespace headrace {
namespace {

TEST(BufferPool, ReusesABufferOnlyOnceItsLastSliceIsGone) {
  const BufferPool pool(16 * kMiB);
  Buffer slice = pool.allocate(kMiB).slice(0, 1);
  const std::byte* const first = slice.data();
  EXPECT_NE(pool.allocate(kMiB).data(), first);
  slice = {};
  EXPECT_EQ(pool.allocate(kMiB).data(), first);
}

TEST(BufferPool, FreesIdleBuffersRatherThanPassItsLimit) {
  const BufferPool pool(4 * kMiB);
  for (int64_t bytes = kMiB; bytes < 4 * kMiB; bytes += 100 * kKiB) {
    EXPECT_EQ(pool.allocate(bytes).size(), bytes);
  }
  EXPECT_LE(pool.peak_bytes(), 4 * kMiB);
  EXPECT_EQ(pool.used_bytes(), 0);
}

TEST(BufferPool, BuffersOutliveThePool) {
  const Buffer buffer = BufferPool(0).allocate(kMiB);
  std::memset(buffer.data(), 7, buffer.size());
  EXPECT_EQ(buffer.as<uint8_t>().back(), 7);
}

}  // namespace
}  // namespace headrace
