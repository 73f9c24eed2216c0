#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "formats/values/column_builder.h"

namespace headrace::formats {

/// An array that carries its own type and shape.
struct NdArrayView {
  DType dtype = DType::kUInt8;
  std::vector<int64_t> shape;
  Cell values;
};

/// Returns nothing unless `file` is an .npy file of little-endian numbers in C order.
std::optional<NdArrayView> parse_npy(Cell file);

/// Returns the field for a column of arrays like this one. Unless all have `one_size`, they become
/// lists along the first axis, or images if they look like pixels.
Field field_for(const NdArrayView& array, bool one_size);

/// Adds an array as one row. An array that is absent or does not suit the column is recorded as
/// damaged.
void append_array(const std::optional<NdArrayView>& array, ColumnBuilder& builder);

}  // namespace headrace::formats
