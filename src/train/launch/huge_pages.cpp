#include "train/launch/huge_pages.h"

#include <sys/mman.h>

#include <cstdint>

#include "core/arithmetic.h"
#include "core/memory/mappings.h"

namespace headrace::train {

void gather_into_huge_pages() {
  constexpr int kCollapse = 25;  // MADV_COLLAPSE, of Linux 6.1.
  constexpr int64_t kHugeBytes = 2 * kMiB;
  for (const MemoryMapping& mapping : memory_mappings()) {
    if (mapping.access != "rw-p" || (!mapping.path.empty() && mapping.path != "[heap]")) continue;
    const auto begin = static_cast<int64_t>(mapping.begin);
    const auto end = static_cast<int64_t>(mapping.end);
    // This goes one huge page at a time, because the call stops at the first untouched one.
    for (int64_t page = round_up(begin, kHugeBytes); page + kHugeBytes <= end; page += kHugeBytes) {
      madvise(reinterpret_cast<void*>(page), kHugeBytes, kCollapse);  // NOLINT(*-int-to-ptr)
    }
  }
}

}  // namespace headrace::train
