#pragma once

#include <optional>

#include "dataset/node.h"

// A stored or shuffled record has no place for a null. So the nulls of a `Field::verbatim` column,
// which a mapped function must get, travel in a column of their own.
namespace headrace::dataset {

struct CarriedNulls {
  NodePtr values;  ///< With zeros or empty cells in the place of nulls.
  NodePtr nulls;
};

/// Returns nothing unless `input` is verbatim and may have nulls. It stands on `source`.
std::optional<CarriedNulls> split_nulls(const NodePtr& input, const formats::Source& source);

/// The same for a column that need not be verbatim.
std::optional<CarriedNulls> split_any_nulls(const NodePtr& input, const formats::Source& source);

/// Gives the column its nulls again.
NodePtr joined_nulls(const CarriedNulls& carried, bool after_shuffle);

}  // namespace headrace::dataset
