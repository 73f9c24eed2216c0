#pragma once

#include <cstdint>

namespace headrace::inline core {

/// The CPUs that this process may use, by its affinity and its control group's quota.
int usable_cpus();

/// Its share of them, as one of so many ranks that its parent has started. A rank that is pinned to
/// CPUs of its own keeps them all.
int cpus_as_one_of(int64_t ranks);

/// The machine's memory, or its control group's limit if that is less.
int64_t usable_memory_bytes();

}  // namespace headrace::inline core
