#pragma once

#include "headrace/dataset.h"
#include "headrace/loader_options.h"
#include "shuffle_bench/settings.h"

namespace headrace::cli {

/// The options that all trainers' loaders share: everything but the rank and the observer.
LoaderOptions trainer_options(const Dataset& table, const ShuffleSettings& settings);

}  // namespace headrace::cli
