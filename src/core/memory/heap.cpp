#include "headrace/adapter/heap.h"

#include <malloc.h>

#include <algorithm>
#include <climits>

#include "core/arithmetic.h"

namespace headrace {

void keep_freed_memory([[maybe_unused]] int64_t bytes) {
#ifdef __GLIBC__
  // By itself, glibc raises the size from which it maps a block up to this, and keeps twice as
  // much. Setting either limit ends that.
  constexpr int64_t kMaxHeapBlockBytes = 32 * kMiB;
  if (bytes <= 2 * kMaxHeapBlockBytes) return;
  mallopt(M_MMAP_THRESHOLD, kMaxHeapBlockBytes);
  mallopt(M_TRIM_THRESHOLD, static_cast<int>(std::min<int64_t>(bytes, INT_MAX)));
#endif
}

}  // namespace headrace
