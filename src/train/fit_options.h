#pragma once

#include <cstdint>

#include "headrace/fit_options.h"

namespace headrace::train {

/// Throws ArgumentError for options that are wrong, or that this machine can never meet.
void check_options(const FitOptions& options);

/// On this machine, of one job or of several together. A cluster sets no such limit.
int64_t workers_that_fit(const FitOptions& options);

/// The most workers that the options and this machine allow.
int64_t max_workers_of(const FitOptions& options);

/// One worker's share of the CPUs, for its framework and likewise for its loaders.
int64_t threads_per_worker(const FitOptions& options, int64_t world_size);

Backend backend_of(const FitOptions& options);

}  // namespace headrace::train
