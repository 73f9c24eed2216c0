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

}  // namespace headrace::formats
