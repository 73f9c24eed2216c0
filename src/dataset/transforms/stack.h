#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/column/convert.h"
#include "dataset/node.h"

namespace headrace::dataset {

NodePtr stack_node(const std::string& name, std::vector<NodePtr> inputs,
                   std::optional<DType> dtype);

/// Converts a column to `dtype`, and keeps its shape.
NodePtr cast_node(const NodePtr& input, DType dtype);

/// Throws the DataError for a value of `field`, in the row at `place`, that does not fit `dtype`.
[[noreturn]] void fail_overflow(const Field& field, const Overflow& overflow,
                                const std::string& place, DType dtype);

}  // namespace headrace::dataset
