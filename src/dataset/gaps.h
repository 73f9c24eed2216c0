#pragma once

#include <vector>

#include "dataset/node.h"

namespace headrace::dataset {

/// Returns the column's damaged values, its nulls, or both, sorted by row and value.
std::vector<const MissingValue*> gaps_where(const Column& column, bool damaged, bool null);

/// Adds the rows of `node` that are damaged, and perhaps those with nulls, to the bad ones.
void report_gaps(const Column& column, const Node& node, bool nulls_too, const RowContext& rows);

}  // namespace headrace::dataset
