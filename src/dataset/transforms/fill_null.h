#pragma once

#include "dataset/node.h"

namespace headrace::dataset {

/// Adds the rows of `node` that are damaged, and perhaps those with nulls, to the bad ones.
void report_gaps(const Column& column, const Node& node, bool nulls_too, const RowContext& rows);

NodePtr fill_null_node(const NodePtr& input, const Value& value);

}  // namespace headrace::dataset
