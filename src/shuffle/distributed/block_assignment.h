#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/arithmetic.h"

namespace headrace::shuffle {

/// Returns the index of the host that reads each of `parts`. Hosts get rows in proportion to their
/// `weights`, to within one part. Most parts keep their host when another host joins or leaves.
std::vector<size_t> assign_blocks(const std::vector<Range>& parts,
                                  const std::vector<std::string>& hosts,
                                  const std::vector<int64_t>& weights);

}  // namespace headrace::shuffle
