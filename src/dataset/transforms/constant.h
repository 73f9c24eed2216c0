#pragma once

#include "dataset/node.h"

namespace headrace::dataset {

/// A column that holds `number` in every row if it is int32, and else zeros or empty cells.
NodePtr constant_node(const Field& field, int32_t number = 0);

/// A column of int64 vectors, each of which counts from `first` in steps of `step`.
NodePtr counting_node(const Field& field, int64_t first, int64_t step);

/// A column that is null in every row.
NodePtr null_node(const Field& field);

}  // namespace headrace::dataset
