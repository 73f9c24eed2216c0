#pragma once

#include "dataset/plan.h"
#include "dataset/store/scan_pipeline.h"

namespace headrace {

/// With `skip_bad_rows`, those must keep their places until a batch is made of them.
ScanPipeline make_pipeline(Projection input, Executor executor, bool skip_bad_rows, uint64_t seed);

/// A plan's work, cut where its rows are stored or shuffled.
struct SplitPlan {
  /// `input` has the inputs of the plan's whole program.
  SplitPlan(const Plan& plan, Projection input, bool skip_bad_rows, uint64_t seed);

  Executor after_shuffle;
  ScanPipeline early;
};

}  // namespace headrace
