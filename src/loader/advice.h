#pragma once

#include <string>

#include "dataset/plan.h"
#include "headrace/loader.h"

namespace headrace {

/// Sorts the stages' times into reading, decoding and shuffling. `stalled_seconds` is the part of
/// gathering that only waited for other stages.
TimeUse time_use_of(const LoaderStats& stats, double stalled_seconds);

/// The setting to change, as a sentence without a full stop. Empty unless data is the bottleneck.
std::string advise(const LoaderStats& stats, const Plan& plan, const LoaderOptions& options);

}  // namespace headrace
