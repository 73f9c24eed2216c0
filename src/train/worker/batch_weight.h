#pragma once

#include <cstdint>

#include "train/worker/local_logs.h"

namespace headrace::train {

/// What one batch counts for on this rank, in the gradient and in the logged means.
struct BatchWeight {
  int64_t rows = 0;  ///< Its rows that are not yet in the step's total.
  double weight = 1;
  bool given = false;      ///< Whether the function has set `weight`.
  bool counted = false;    ///< Whether it has made a gradient, and so is in the step's total.
  double in_total = 0;     ///< How much of the step's total weight is its own.
  bool corrected = false;  ///< Whether it follows a backward pass that was weighed afterwards.
  LocalLogs logs;          ///< They are weighted when the batch ends, as `weight` may yet change.

  static BatchWeight of(int64_t rows) {
    return {.rows = rows, .weight = static_cast<double>(rows)};
  }

  void flush_logs(LocalLogs& into) { logs.move_to(into, weight); }
};

/// What this rank has accumulated since the last `sync_gradients`.
struct StepTotal {
  int64_t rows = 0;
  double weight = 0;
  int64_t batches = 0;
  bool given = false;    ///< Whether the function has weighed any of them.
  bool unequal = false;  ///< Whether it has unequal shares of batches that made one gradient.
};

}  // namespace headrace::train
