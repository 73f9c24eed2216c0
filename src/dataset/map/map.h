#pragma once

#include <vector>

#include "dataset/logical_plan.h"
#include "dataset/node.h"

namespace headrace::dataset {

/// The columns that `map` makes of `inputs`. `index` counts the maps before it, and keeps their
/// seeds apart.
std::vector<NodePtr> map_nodes(const std::vector<NodePtr>& inputs, const recipe::Map& map,
                               int64_t index);

}  // namespace headrace::dataset
