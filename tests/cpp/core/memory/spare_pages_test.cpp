#include "core/memory/spare_pages.h"

#include <gtest/gtest.h>

#include <utility>

#include "core/arithmetic.h"
#include "core/memory/buffer_pool.h"

namespace headrace {
namespace {

/// Returns the first byte of a new pool's buffer, which is zero in a fresh mapping, and marks it.
std::byte swap_mark(std::byte mark) {
  const Buffer buffer = BufferPool(kGiB).allocate(kMiB);
  return std::exchange(*buffer.data(), mark);
}

TEST(SparePages, PassAPoolsMemoryOnOnlyWhileTheyLive) {
  {
    const SparePages spare;
    EXPECT_EQ(swap_mark(std::byte{1}), std::byte{0});
    EXPECT_EQ(swap_mark(std::byte{2}), std::byte{1});
  }
  EXPECT_EQ(swap_mark(std::byte{3}), std::byte{0});
  EXPECT_EQ(swap_mark(std::byte{4}), std::byte{0});
}

TEST(SparePages, DropTheOldestMappingsBeyondTheirLimit) {
  const SparePages spare;
  swap_mark(std::byte{1});
  std::ignore = allocate_buffer(256 * kMiB);
  EXPECT_EQ(swap_mark(std::byte{2}), std::byte{0});
}

}  // namespace
}  // namespace headrace
