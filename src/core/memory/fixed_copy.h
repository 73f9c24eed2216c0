#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace headrace::inline core {

/// Calls `loop(copy)`, where `copy(to, from)` copies `width` bytes. Choosing once, outside the
/// loop, turns the copy of a short row into a few moves instead of a call.
template <typename Loop>
void with_fixed_copy(int64_t width, const Loop& loop) {
  // Two overlapping moves of `Half` bytes cover any width up to twice that.
  const auto in_two = [&]<int64_t Half>() {
    loop([rest = width - Half](std::byte* to, const std::byte* from) {
      std::memcpy(to, from, Half);
      std::memcpy(to + rest, from + rest, Half);
    });
  };
  const auto in_one = [&]<int64_t Width>() {
    loop([](std::byte* to, const std::byte* from) { std::memcpy(to, from, Width); });
  };
  if (width == 1) {
    in_one.template operator()<1>();
  } else if (width == 4) {
    in_one.template operator()<4>();
  } else if (width == 8) {
    in_one.template operator()<8>();
  } else if (width > 8 && width <= 16) {
    in_two.template operator()<8>();
  } else if (width > 16 && width <= 32) {
    in_two.template operator()<16>();
  } else if (width > 32 && width <= 64) {
    in_two.template operator()<32>();
  } else if (width > 64 && width <= 96) {
    in_two.template operator()<48>();
  } else {
    loop([width](std::byte* to, const std::byte* from) { std::memcpy(to, from, width); });
  }
}

}  // namespace headrace::inline core
