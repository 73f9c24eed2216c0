#pragma once

#include <cstdint>

#include "core/arithmetic.h"

/// A file that exceeds these limits is refused before memory or time is spent on it. docs/limits.md
/// lists all limits.
namespace headrace::inline core {

inline constexpr int64_t kMaxRowBytes = 2 * kGiB;
inline constexpr int64_t kMaxIndexBytes = kGiB;

/// The maximum depth of JSON and of a Parquet schema.
inline constexpr int kMaxNesting = 128;

}  // namespace headrace::inline core
