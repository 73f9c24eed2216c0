#include "core/memory/buffer_pool.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <tuple>
#include <vector>

#include "core/arithmetic.h"
#include "core/thread/parallel_for.h"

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

TEST(BufferPool, FreesTheBuffersThatHaveBeenIdleLongest) {
  const BufferPool pool(4 * kMiB);
  std::ignore = pool.allocate(kMiB);
  *pool.allocate(2 * kMiB).data() = std::byte{7};
  std::ignore = pool.allocate(3 * kMiB / 2);
  // Fresh pages would hold zeros.
  EXPECT_EQ(*pool.allocate(2 * kMiB).data(), std::byte{7});
}

TEST(BufferPool, BuffersOfManyThreadsNeverOverlap) {
  std::vector<Buffer> buffers(300);
  parallel_for(std::ssize(buffers), 4, [&](int64_t i, int /*worker*/) {
    buffers[i] = allocate_buffer((64 * kKiB) + (i * i * 37));
    std::memset(buffers[i].data(), static_cast<int>(i), buffers[i].size());
    if (i % 3 == 0) buffers[i] = {};
  });
  for (size_t i = 0; i < buffers.size(); ++i) {
    const auto bytes = buffers[i].as<uint8_t>();
    ASSERT_EQ(std::ranges::count(bytes, static_cast<uint8_t>(i)), std::ssize(bytes));
  }
}

TEST(BufferPool, BuffersOutliveThePool) {
  const Buffer buffer = BufferPool(0).allocate(kMiB);
  std::memset(buffer.data(), 7, buffer.size());
  EXPECT_EQ(buffer.as<uint8_t>().back(), 7);
}

}  // namespace

}  // namespace headrace
