#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/arithmetic.h"

namespace headrace::storage {

/// A part of a remote file that one reader goes through from front to back, such as a Parquet
/// column chunk.
struct ReadRange {
  Range bytes;
  Range wanted;            ///< An estimate of the part that the reader needs.
  int64_t head_bytes = 0;  ///< The bytes at the start that it always reads, such as a dictionary.
  int64_t read_bytes = 0;  ///< The approximate size of its largest read, such as a page.
};

/// Merges the short ranges of one file into shared requests, and cuts the long ones into several.
struct FetchPlan {
  /// The number of requests for one long range that may be in flight or unread at a time.
  static constexpr int kRequestsAhead = 3;

  FetchPlan(std::span<const ReadRange> ranges, int64_t file_bytes);

  /// These requests are sent at once, in the file's order. Each covers short ranges that lie close
  /// together. The last one always reaches the file's end, even if no range needs it, because that
  /// shows whether the file has changed.
  std::vector<Range> requests;

  struct RangePlan {
    /// The index in `requests` that covers a short range, or -1 for a long range.
    int request = -1;
    /// The size of the requests that the range's own window sends.
    int64_t request_bytes = 0;
  };
  std::vector<RangePlan> range_plans;  ///< One for each `ReadRange`.

  /// The maximum memory that fetched bytes take. It is largest when all of every range is wanted.
  int64_t memory_bytes = 0;
};

}  // namespace headrace::storage
