#include "core/memory/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>

#include "core/arithmetic.h"

namespace headrace::inline core {
namespace {

/// Small allocations are cut from regions of this much address space. Of a region's unused part,
/// only the huge page that is being cut up takes physical memory.
constexpr int64_t kRegionBytes = 64 * kMiB;
constexpr int64_t kHugePageBytes = 2 * kMiB;

int64_t whole_pages(int64_t bytes) {
  static const int64_t page_bytes = sysconf(_SC_PAGESIZE);
  return round_up(bytes, page_bytes);
}

int64_t bytes_to_edge(const std::byte* place, int64_t alignment) {
  return -reinterpret_cast<intptr_t>(place) & (alignment - 1);
}

std::byte* map_aligned(int64_t bytes, int64_t alignment) {
  void* const mapped =
      mmap(nullptr, bytes + alignment, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  const int64_t before = bytes_to_edge(static_cast<std::byte*>(mapped), alignment);
  std::byte* const memory = static_cast<std::byte*>(mapped) + before;
  unmap_pages(static_cast<std::byte*>(mapped), before);
  unmap_pages(memory + bytes, alignment - before);
  madvise(memory, bytes, MADV_HUGEPAGE);
  return memory;
}

}  // namespace

std::byte* map_pages(int64_t bytes) {
  // This points to the unused part of the current region. It is an atomic because a forked child
  // could inherit a lock while it is held.
  static std::atomic<std::byte*> rest = nullptr;
  bytes = whole_pages(bytes);
  if (bytes > kRegionBytes / 8) return map_aligned(bytes, kHugePageBytes);
  for (std::byte* start = rest; bytes_to_edge(start, kRegionBytes) >= bytes;) {
    if (rest.compare_exchange_weak(start, start + bytes)) return start;
  }
  std::byte* const region = map_aligned(kRegionBytes, kRegionBytes);
  if (region == nullptr) return map_aligned(bytes, kHugePageBytes);
  std::byte* const unused = rest.exchange(region + bytes);
  unmap_pages(unused, bytes_to_edge(unused, kRegionBytes));
  return region;
}

void unmap_pages(std::byte* memory, int64_t bytes) {
  if (bytes > 0) munmap(memory, bytes);
}

}  // namespace headrace::inline core
