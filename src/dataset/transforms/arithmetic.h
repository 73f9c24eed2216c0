#pragma once

#include "dataset/node.h"

// Both give float64 for a float64 column and else float32, in the input's shape. Nulls pass
// through.
namespace headrace::dataset {

/// Computes `x * factor + offset` in float64, and rounds the result once.
NodePtr scale_node(const NodePtr& input, double factor, double offset);

NodePtr log1p_node(const NodePtr& input);

}  // namespace headrace::dataset
