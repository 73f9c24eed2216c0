#pragma once

#include <cstdint>

namespace headrace {

/// The CPUs that this process may use, by its affinity and its control group's quota.
int usable_cpus();

/// The machine's memory, or its control group's limit if that is less.
int64_t usable_memory_bytes();

}  // namespace headrace
