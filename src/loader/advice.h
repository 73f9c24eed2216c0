#pragma once

#include <string>

#include "dataset/plan.h"
#include "dataset/store/stage_metrics.h"
#include "headrace/loader.h"
#include "order/schedule.h"

namespace headrace::loader {

/// Whether the rows are so large that ranks which each read all of them should be told.
bool is_costly_to_reread(const Plan& plan, const order::Schedule& schedule);

/// Sorts the stages' times into reading, decoding and shuffling.
TimeUse time_use_of(const LoaderStats& stats, const dataset::StageMetrics& metrics);

/// The setting to change, as a sentence without a full stop. It is empty unless data is the
/// bottleneck, or ranks waste much reading. `startup` is the time that had been used by the first
/// batch.
std::string advise(const LoaderStats& stats, const TimeUse& startup, const Plan& plan,
                   const LoaderOptions& options, const order::Schedule& schedule);

}  // namespace headrace::loader
