#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/arithmetic.h"

namespace headrace::shuffle {

/// The host of each of `parts`. Hosts get rows in proportion to their `weights`, to within a part,
/// and most parts stay where they are when a host comes or goes.
std::vector<size_t> assign_blocks(const std::vector<Range>& parts,
                                  const std::vector<std::string>& hosts,
                                  const std::vector<int64_t>& weights);

}  // namespace headrace::shuffle
