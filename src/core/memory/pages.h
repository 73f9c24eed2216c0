#pragma once

#include <cstddef>
#include <cstdint>

namespace headrace::inline core {

/// Returns zeroed memory, or null. It lies in huge pages where the system has them, even if it is
/// far smaller than one, because faulting small pages in costs several times as much as filling
/// them.
std::byte* map_pages(int64_t bytes);

/// Returns memory from `map_pages` to the system.
void unmap_pages(std::byte* memory, int64_t bytes);

}  // namespace headrace::inline core
