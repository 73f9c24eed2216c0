#pragma once

#include <optional>
#include <string>
#include <vector>

#include "dataset/node.h"

namespace headrace::dataset {

NodePtr stack_node(const std::string& name, std::vector<NodePtr> inputs,
                   std::optional<DType> dtype);

/// Converts a column to `dtype`, and keeps its shape.
NodePtr cast_node(const NodePtr& input, DType dtype);

}  // namespace headrace::dataset
