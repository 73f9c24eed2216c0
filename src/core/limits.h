#pragma once

#include <cstdint>

#include "core/arithmetic.h"

/// What is refused in any file, before memory or time is spent on it. docs/limits.md has them all.
namespace headrace::inline core {

inline constexpr int64_t kMaxRowBytes = 2 * kGiB;
inline constexpr int64_t kMaxIndexBytes = kGiB;

/// Of JSON, and of a Parquet schema.
inline constexpr int kMaxNesting = 128;

}  // namespace headrace::inline core
