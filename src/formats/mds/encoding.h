#pragma once

#include <functional>
#include <string>

#include "formats/values/column_builder.h"

namespace headrace::formats {

/// How the values of an MDS column are read.
struct MdsEncoding {
  Field field;                                       ///< Its name is not set.
  std::function<void(Cell, ColumnBuilder&)> decode;  ///< Empty if the field is unsupported.
};

/// `first_value` is the column's first value. It gives the type of arrays that state their own.
MdsEncoding mds_encoding(const std::string& name, Cell first_value);

/// Whether the arrays of a column with this encoding and field could differ in more than their
/// first axis, although the field does not say so.
bool may_vary_further(const std::string& name, const Field& field);

/// Makes `field` one of nested arrays, if `value` differs from it in an axis other than the first.
void widen_array_field(const std::string& name, Cell value, Field& field);

}  // namespace headrace::formats
