#pragma once

#include <vector>

#include "dataset/node.h"

namespace headrace::dataset {

/// Rewrites columns that are about to be stored, so that float32 matrices of small whole numbers
/// become narrow rows. They then take less memory and scratch space, and fewer cache lines to
/// gather. The `RecordLayout` of a `ScanPipeline` widens them again.
std::vector<NodePtr> with_narrow_storage(std::vector<NodePtr> columns);

}  // namespace headrace::dataset
