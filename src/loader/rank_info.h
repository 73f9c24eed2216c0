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

/// The options', else `suggested`, else torchrun's or Slurm's, else one process alone.
RankInfo resolve_rank_info(const LoaderOptions& options, std::optional<RankInfo> suggested);

/// How many ranks share this process's CPUs, as far as the launcher has said.
int64_t ranks_on_host();

}  // namespace headrace::loader
