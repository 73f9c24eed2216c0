#pragma once

#include <algorithm>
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

  /// How many positions step 0 lacks. This moves the steps of an epoch in which the global batch
  /// has changed, so that one starts at the change. Step 0 is then never taken.
  int64_t lead = 0;

  /// So many consecutive ranks take the same slice.
  int64_t ranks_per_slice = 1;

  bool operator==(const Schedule&) const = default;

  /// The number of steps in an epoch, which is the same on every rank.
  [[nodiscard]] int64_t steps() const {
    return drop_last ? step_of(rows) : divide_up(rows + lead, global_batch_size);
  }

  [[nodiscard]] int64_t step_of(int64_t position) const {
    return (position + lead) / global_batch_size;
  }

  [[nodiscard]] Range positions(int64_t step) const;

  /// The number of slices into which a step is cut.
  [[nodiscard]] int64_t slices() const { return divide_up(world_size, ranks_per_slice); }
  [[nodiscard]] int64_t slice_index() const { return rank / ranks_per_slice; }

  /// The maximum number of rows that any rank takes in one step.
  [[nodiscard]] int64_t slice_rows() const { return divide_up(step_rows(), slices()); }
  [[nodiscard]] int64_t step_rows() const { return std::min(global_batch_size, rows); }

  /// Whether no step has a row for this rank.
  [[nodiscard]] bool idle() const { return slice_index() >= step_rows(); }

  /// Returns this rank's slice of a step. The step's positions are grouped by lane, and then cut
  /// evenly into slices. The slice is empty if the step has too few rows to reach this rank.
  [[nodiscard]] std::vector<LaneRun> slice(int64_t step) const;

  /// The lanes from which this rank can get rows in a step of full size.
  [[nodiscard]] Range touched_lanes() const;

  /// The ratio of rows read to rows used, over all slices, if each rank reads all of its
  /// `touched_lanes`.
  [[nodiscard]] double read_amplification() const;
};
HEADRACE_FIELDS(Schedule, rows, global_batch_size, lanes, drop_last, rank, world_size, lead,
                ranks_per_slice)

}  // namespace headrace::order
