#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "train/shards/holding.h"

/// Chooses among idle workers, for a state that may be sharded.
namespace headrace::train {

struct Candidate {
  int64_t worker = 0;
  std::string host;
  std::vector<Holding> holdings;
};

std::vector<Holding> holdings_of(std::span<const Candidate> candidates);

/// Orders the `candidates` so that the first `size` are the next group, by rank. If they can, those
/// make `state` whole, each run of `unit` ranks is on one host, and each keeps its shard. Otherwise
/// the order stays as it is.
void plan_group(std::vector<Candidate>& candidates, int64_t size, int64_t unit,
                const std::optional<Holding>& state);

/// Returns for each candidate the shards of `state` that it is to write. A worker writes its own
/// before its copies.
std::vector<std::vector<int64_t>> plan_writers(std::span<const Candidate> candidates,
                                               const Holding& state);

}  // namespace headrace::train
