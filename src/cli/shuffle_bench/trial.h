#pragma once

#include "headrace/dataset.h"
#include "headrace/loader_options.h"
#include "shuffle_bench/figures.h"

namespace headrace::cli {

/// Runs all epochs on new loaders, with a thread for each rank. Throws DataError as soon as an
/// epoch has delivered other keys than `expected`.
TrialFigures run_trial(const Dataset& table, const LoaderOptions& options, const KeyTally& expected,
                       double sample_period_seconds);

}  // namespace headrace::cli
