#pragma once

#include "dataset/node.h"

namespace headrace::dataset {

/// Converts arrays or lists of bool, int64, uint64 or float64 to `dtype`. Unlike `cast_node`, it
/// makes a row bad if a number is out of range, or if an integer would not be the same number.
NodePtr exact_cast_node(const NodePtr& input, DType dtype);

}  // namespace headrace::dataset
