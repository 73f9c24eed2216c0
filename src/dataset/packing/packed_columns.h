#pragma once

#include <vector>

#include "dataset/packing/packed_source.h"

namespace headrace::dataset {

/// Returns the place of the column of tokens: "input_ids", or else the first that is not "labels".
size_t token_column(const Schema& lists);

/// Settles the type, the padding and the separator of each column. Throws ArgumentError.
std::vector<PackedColumn> packed_columns(const Schema& lists, int64_t length,
                                         const PackOptions& options);

}  // namespace headrace::dataset
