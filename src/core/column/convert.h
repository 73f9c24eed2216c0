#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "headrace/schema.h"

namespace headrace::inline core {

/// A value that its new type cannot hold.
struct Overflow {
  int64_t index;
  std::string value;
};

/// Converts `count` numbers. Returns the first that overflows, if any; `out` is then unspecified.
std::optional<Overflow> convert(const std::byte* in, DType from, std::byte* out, DType to,
                                int64_t count);

}  // namespace headrace::inline core
