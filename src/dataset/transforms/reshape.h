#pragma once

#include <optional>

#include "dataset/node.h"

// A layout is what `numbers_layout` returns. A row that does not fit one is a bad row.
namespace headrace::dataset {

/// Gives arrays or lists of numbers the dtype and shape of `layout`.
NodePtr reshape_node(const NodePtr& input, const Field& layout);

/// The same for a nested column. If `layout` has no axes, each row keeps its own.
NodePtr nested_cast_node(const NodePtr& input, Field layout);

/// Uses whichever of those suits `input`. A layout without axes only changes the dtype.
NodePtr layout_cast_node(const NodePtr& input, const Field& layout);

/// Tells a user how to turn a nested column into a list of numbers or of arrays.
std::string advice_for_nested(const Field& field);

}  // namespace headrace::dataset
