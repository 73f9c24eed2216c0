#pragma once

#include <vector>

#include "dataset/node.h"

namespace headrace::dataset {

/// Columns that are to be stored, with float32 matrices of small whole numbers in a narrow form,
/// which a feed's layout widens again. They then take less memory and scratch, and fewer cache
/// lines to gather.
std::vector<NodePtr> with_narrow_storage(std::vector<NodePtr> columns);

}  // namespace headrace::dataset
