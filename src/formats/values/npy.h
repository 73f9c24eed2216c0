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

/// Whether the array's shape is a possible one, and needs exactly so many `bytes`.
bool takes_bytes(const NdArrayView& array, int64_t bytes);

/// Returns the field for a column of arrays like this one. `extents` is its shape, with
/// `kAnyExtent` for each axis that is known to vary. Unless all have `one_size` and one shape, they
/// become images if they look like pixels, lists if only their first axis varies, and else nested
/// arrays.
Field field_for(const NdArrayView& array, bool one_size, const std::vector<int64_t>& extents);

/// Adds an array as one row. An array that is absent or does not suit the column is recorded as
/// damaged.
void append_array(const std::optional<NdArrayView>& array, ColumnBuilder& builder);

}  // namespace headrace::formats
