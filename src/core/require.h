#pragma once

#include <cstdint>
#include <string_view>

#include "core/fail.h"

namespace headrace::inline core {

/// Throws an ArgumentError that names the option if `value` is below `min`.
inline void require_at_least(std::string_view name, int64_t value, int64_t min) {
  if (value < min) fail<ArgumentError>("{} must be at least {}, not {}", name, min, value);
}

}  // namespace headrace::inline core
