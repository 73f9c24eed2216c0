#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "headrace/fit_options.h"

namespace headrace::train {

/// Throws ArgumentError for options that are wrong, or that this machine can never meet.
void check_options(const FitOptions& options);

/// Returns how many workers come and go together: those of a replica, or those of a slice.
int64_t workers_in_unit(const FitOptions& options);

/// Returns why no group of workers can be made of such units, if that is so.
std::optional<std::string> obstacle_to_units(const FitOptions& options);

/// Returns how many workers fit this machine's CPUs and GPUs, over all jobs. On a cluster there is
/// no such limit.
int64_t workers_that_fit(const FitOptions& options);

/// Returns the maximum number of workers that the options and this machine allow.
int64_t max_workers_of(const FitOptions& options);

/// Returns one worker's share of the CPUs. Its framework and each of its loaders get that many
/// threads.
int64_t threads_per_worker(const FitOptions& options, int64_t world_size);

/// Returns how many workers share one GPU. A worker's share never spans two GPUs.
int64_t workers_per_gpu(const FitOptions& options);

/// Returns "a GPU" or "0.25 of a GPU", for messages.
std::string gpu_share_in_words(const FitOptions& options);

/// Returns which of this machine's GPUs the worker at a `Launcher`'s place gets.
int64_t gpu_at(const FitOptions& options, int64_t place);

Backend backend_of(const FitOptions& options);

}  // namespace headrace::train
