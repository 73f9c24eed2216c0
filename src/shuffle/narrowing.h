#pragma once

#include <vector>

#include "dataset/transform.h"

namespace headrace {

/// The same columns, but with float32 matrices of small whole numbers routed through a narrow form:
/// narrowed before the shuffle, and widened for each batch. What is stored then takes less memory
/// and scratch, and fewer cache lines to gather.
std::vector<NodePtr> with_narrow_storage(std::vector<NodePtr> columns);

}  // namespace headrace
