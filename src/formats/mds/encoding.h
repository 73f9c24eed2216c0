#pragma once

#include <functional>
#include <string>

#include "formats/values/column_builder.h"

namespace headrace::formats {

/// How the values of an MDS column are read.
struct MdsEncoding {
  Field field;                                       ///< Without its name.
  std::function<void(Cell, ColumnBuilder&)> decode;  ///< Empty if the field is unsupported.
};

/// `first_value` gives the type of arrays that carry their own.
MdsEncoding mds_encoding(const std::string& name, Cell first_value);

}  // namespace headrace::formats
