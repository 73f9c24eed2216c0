#pragma once

#include <cstdint>

namespace headrace {

/// Lets the C library keep this much freed memory, where it would otherwise keep less. A step frees
/// all its gradients at once, and would take their pages from the system again in the next.
void keep_freed_memory(int64_t bytes);

}  // namespace headrace
