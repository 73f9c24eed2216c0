#include "core/column/take.h"

#include <cstring>

#include "core/vector_clones.h"

namespace headrace::inline core {
namespace {

/// Writers number a dictionary's entries as they meet them. So where few values repeat, most
/// indices are consecutive, and a group of them is one copy.
template <size_t Width>
[[gnu::always_inline]] inline void take_fixed(const std::byte* __restrict table,
                                              const uint32_t* __restrict indices, size_t count,
                                              std::byte* __restrict out) {
  constexpr uint32_t kGroup = 16;
  for (; count >= kGroup; count -= kGroup, indices += kGroup, out += kGroup * Width) {
    if (indices[kGroup - 1] - indices[0] == kGroup - 1) {
      uint32_t differences = 0;
#pragma GCC unroll 1
      for (uint32_t i = 0; i < kGroup; ++i) differences |= indices[i] ^ (indices[0] + i);
      if (differences == 0) {
        std::memcpy(out, table + (indices[0] * Width), kGroup * Width);
        continue;
      }
    }
#pragma GCC unroll 16
    for (uint32_t i = 0; i < kGroup; ++i)
      std::memcpy(out + (i * Width), table + (indices[i] * Width), Width);
  }
  for (size_t i = 0; i < count; ++i)
    std::memcpy(out + (i * Width), table + (indices[i] * Width), Width);
}

HEADRACE_VECTOR_CLONES void take_any(const std::byte* table, int64_t width,
                                     std::span<const uint32_t> indices, std::byte* out) {
  switch (width) {
    case 1:
      return take_fixed<1>(table, indices.data(), indices.size(), out);
    case 2:
      return take_fixed<2>(table, indices.data(), indices.size(), out);
    case 4:
      return take_fixed<4>(table, indices.data(), indices.size(), out);
    case 8:
      return take_fixed<8>(table, indices.data(), indices.size(), out);
    default:
      for (size_t i = 0; i < indices.size(); ++i)
        std::memcpy(out + (i * width), table + (indices[i] * width), width);
  }
}

}  // namespace

void take_values(const std::byte* table, int64_t width, std::span<const uint32_t> indices,
                 std::byte* out) {
  take_any(table, width, indices, out);
}

}  // namespace headrace::inline core
