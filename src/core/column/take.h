#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace headrace::inline core {

/// Copies the values at `indices` of a table, whose values are `width` bytes long and may lie at
/// any address.
void take_values(const std::byte* table, int64_t width, std::span<const uint32_t> indices,
                 std::byte* out);

}  // namespace headrace::inline core
