#pragma once

#include <cstdint>

namespace headrace::inline core {

/// The number of CPUs that this process may use, given its affinity and its cgroup's quota.
int usable_cpus();

/// This process's share of the CPUs, if it is one of `ranks` ranks that its parent started. A rank
/// that is pinned to CPUs of its own keeps them all.
int cpus_as_one_of(int64_t ranks);

/// The machine's memory, or the limit of this process's cgroup if that is lower.
int64_t usable_memory_bytes();

}  // namespace headrace::inline core
