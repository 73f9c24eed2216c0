#pragma once

#include <cstddef>
#include <cstdint>

namespace headrace::inline core {

/// Zeroed memory, or null. It lies in huge pages where the system has them, even if it is far
/// smaller than one: the first touch of small pages costs several times their filling.
std::byte* map_pages(int64_t bytes);

/// Gives it back to the system.
void unmap_pages(std::byte* memory, int64_t bytes);

}  // namespace headrace::inline core
