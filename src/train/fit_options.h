#pragma once

#include <cstdint>

#include "headrace/fit_options.h"

namespace headrace::train {

/// Throws ArgumentError for options that are wrong, or that this machine can never meet.
void check_options(const FitOptions& options);

/// Returns how many workers fit this machine's CPUs and GPUs, over all jobs. On a cluster there is
/// no such limit.
int64_t workers_that_fit(const FitOptions& options);

/// Returns the maximum number of workers that the options and this machine allow.
int64_t max_workers_of(const FitOptions& options);

/// Returns one worker's share of the CPUs. Its framework and each of its loaders get that many
/// threads.
int64_t threads_per_worker(const FitOptions& options, int64_t world_size);

Backend backend_of(const FitOptions& options);

}  // namespace headrace::train
