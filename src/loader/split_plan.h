#pragma once

#include "dataset/plan.h"
#include "dataset/store/scan_pipeline.h"

namespace headrace::loader {

/// A plan's work, cut where its rows are stored or shuffled.
struct SplitPlan {
  /// `source` is the plan's source, or what `Plan::open` gave for it. With `narrow`, the
  /// early outputs are of use only once they have been packed and unpacked.
  SplitPlan(const Plan& plan, formats::SourcePtr source, bool skip_bad_rows, uint64_t seed,
            bool narrow = true);

  dataset::Executor after_shuffle;
  dataset::ScanPipeline early;
};

}  // namespace headrace::loader
