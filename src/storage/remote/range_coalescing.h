#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/arithmetic.h"

namespace headrace::storage {

/// A part of a remote file that one reader goes through from front to back: a column chunk.
struct ReadRange {
  Range bytes;
  Range wanted;            ///< An estimate of the part that the reader is after.
  int64_t head_bytes = 0;  ///< What it reads first in any case: a dictionary.
  int64_t read_bytes = 0;  ///< About the most that it reads at once: a page.
};

/// How the stretches of one file are cut into requests.
struct FetchPlan {
  /// The pieces of one long stretch that are under way, or wait to be read, at a time.
  static constexpr int kPiecesAhead = 3;

  FetchPlan(std::span<const ReadRange> ranges, int64_t file_bytes);

  /// Sent at once, in the file's order. Each holds short stretches that lie close together. The
  /// last reaches the file's end, if need be for that alone, which shows whether the file changed.
  std::vector<Range> requests;

  struct Way {
    int request = -1;  ///< The one that holds the stretch; none if it comes in pieces.
    int64_t piece_bytes = 0;
  };
  std::vector<Way> ways;  ///< One for each stretch.

  /// The most that fetched bytes take. It is largest when all of every stretch is wanted.
  int64_t memory_bytes = 0;
};

}  // namespace headrace::storage
