#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace headrace::train {

/// Returns for each of two or more ranks the rank that keeps a copy of its shard. `hosts` numbers
/// each rank's host. A copy is on another host if there is one. No rank keeps two copies, unless
/// one host has over half of the ranks.
std::vector<int64_t> neighbours_of(std::span<const int64_t> hosts);

/// Returns the fewest workers among which the shards of `workers` can be cut anew, if they now fill
/// the share `load` of the memory that a worker has for them.
int64_t fewest_that_fit(int64_t workers, double load);

}  // namespace headrace::train
