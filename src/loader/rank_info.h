#pragma once

#include <cstdint>
#include <optional>

#include "headrace/loader_options.h"

namespace headrace::loader {

struct RankInfo {
  int64_t rank = 0;
  int64_t world_size = 1;
  bool operator==(const RankInfo&) const = default;
};

/// Takes the rank and world size from the first of these that has them: the options, `suggested`,
/// torchrun's variables and Slurm's. The default is rank 0 of 1.
RankInfo resolve_rank_info(const LoaderOptions& options, std::optional<RankInfo> suggested);

/// Throws ArgumentError unless the options' `ranks_per_slice` suits `world_size`.
void check_whole_slices(const LoaderOptions& options, int64_t world_size);

/// How many ranks share this process's CPUs and memory. Where the launcher does not say, it is an
/// estimate. It never waits for another rank.
int64_t ranks_on_host(int64_t world_size);

}  // namespace headrace::loader
