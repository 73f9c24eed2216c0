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

/// Nothing unless it is an .npy file of little-endian numbers in C order.
std::optional<NdArrayView> parse_npy(Cell file);

/// The column for arrays like this one. If their sizes may differ, they are lists along the first
/// axis, or images if they look like pixels.
Field field_for(const NdArrayView& array, bool one_size);

/// One that does not suit the column is a gap.
void put_array(const std::optional<NdArrayView>& array, ColumnBuilder& filler);

}  // namespace headrace::formats
