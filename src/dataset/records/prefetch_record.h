#pragma once

#include <cstddef>
#include <cstdint>

namespace headrace::dataset {

/// Prefetches the start of a record. The hardware prefetcher continues through a long one by
/// itself.
[[gnu::always_inline]] inline void prefetch_record(const std::byte* record, int64_t bytes) {
  constexpr int kIntoSecondLevel = 2;
  const int64_t last = (bytes < 1024 ? bytes : 1024) - 1;
  for (int64_t at = 0; at < last; at += 64) __builtin_prefetch(record + at, 0, kIntoSecondLevel);
  __builtin_prefetch(record + last, 0, kIntoSecondLevel);
}

}  // namespace headrace::dataset
