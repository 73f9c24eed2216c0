#pragma once

#include <cstdint>
#include <vector>

#include "core/arithmetic.h"
#include "headrace/fields.h"
#include "order/epoch_order.h"

namespace headrace::order {

/// How an epoch's positions fall into steps, and which of them one rank takes.
struct Schedule {
  int64_t rows = 0;
  int64_t global_batch_size = 1;
  int64_t lanes = 1;
  bool drop_last = false;
  int64_t rank = 0;
  int64_t world_size = 1;

  bool operator==(const Schedule&) const = default;

  /// The same on every rank.
  [[nodiscard]] int64_t steps() const {
    return drop_last ? rows / global_batch_size : divide_up(rows, global_batch_size);
  }

  [[nodiscard]] Range positions(int64_t step) const;

  /// The most rows that any rank takes in one step.
  [[nodiscard]] int64_t slice_rows() const { return divide_up(positions(0).size(), world_size); }

  /// This rank's part of a step, once the step's positions are grouped by lane. Empty when the
  /// step has too few rows to reach this rank.
  [[nodiscard]] std::vector<LaneRun> slice(int64_t step) const;

  /// The lanes that this rank's slices of whole steps can touch.
  [[nodiscard]] Range touched_lanes() const;

  /// The rows that all ranks together read, if each reads its touched lanes, over those they use.
  [[nodiscard]] double read_amplification() const;
};
HEADRACE_FIELDS(Schedule, rows, global_batch_size, lanes, drop_last, rank, world_size)

}  // namespace headrace::order
