#pragma once

#include <cstdint>
#include <vector>

#include "core/arithmetic.h"
#include "headrace/fields.h"
#include "order/epoch_order.h"

namespace headrace::order {

/// Divides an epoch's positions into steps, and says which of them one rank takes.
struct Schedule {
  int64_t rows = 0;
  int64_t global_batch_size = 1;
  int64_t lanes = 1;
  bool drop_last = false;
  int64_t rank = 0;
  int64_t world_size = 1;

  bool operator==(const Schedule&) const = default;

  /// The number of steps in an epoch, which is the same on every rank.
  [[nodiscard]] int64_t steps() const {
    return drop_last ? rows / global_batch_size : divide_up(rows, global_batch_size);
  }

  [[nodiscard]] Range positions(int64_t step) const;

  /// The maximum number of rows that any rank takes in one step.
  [[nodiscard]] int64_t slice_rows() const { return divide_up(positions(0).size(), world_size); }

  /// Returns this rank's slice of a step. The step's positions are grouped by lane, and then cut
  /// evenly among the ranks. The slice is empty if the step has too few rows to reach this rank.
  [[nodiscard]] std::vector<LaneRun> slice(int64_t step) const;

  /// The lanes from which this rank can get rows in a step of full size.
  [[nodiscard]] Range touched_lanes() const;

  /// The ratio of rows read to rows used, over all ranks, if each rank reads all of its
  /// `touched_lanes`.
  [[nodiscard]] double read_amplification() const;
};
HEADRACE_FIELDS(Schedule, rows, global_batch_size, lanes, drop_last, rank, world_size)

}  // namespace headrace::order
