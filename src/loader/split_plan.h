#pragma once

#include "dataset/plan.h"
#include "dataset/store/scan_pipeline.h"

namespace headrace::loader {

/// With `skip_bad_rows`, those must keep their places until a batch is made of them.
dataset::ScanPipeline make_pipeline(dataset::Projection input, dataset::Executor executor,
                                    bool skip_bad_rows, uint64_t seed);

/// A plan's work, cut where its rows are stored or shuffled.
struct SplitPlan {
  /// `input` has the inputs of the plan's whole program.
  SplitPlan(const Plan& plan, dataset::Projection input, bool skip_bad_rows, uint64_t seed);

  dataset::Executor after_shuffle;
  dataset::ScanPipeline early;
};

}  // namespace headrace::loader
