#pragma once

#include <cstdint>
#include <vector>

#include "headrace/schema.h"

namespace parquet {
class FileMetaData;
}

namespace headrace::formats {

/// A parquet::Type, for files that need no more of Parquet's headers.
enum class Physical : uint8_t { kBool, kInt32, kInt64, kInt96, kFloat, kDouble, kBytes, kFixed };

/// How one column is stored: a leaf of the file's schema.
struct ParquetColumn {
  Field field;
  int leaf = 0;
  Physical physical = Physical::kBool;
  int type_length = 0;
  int decimal_scale = -1;  ///< Negative unless it holds decimals.
  bool typeless = false;   ///< It holds only nulls, and so matches any type in other files.
  bool hidden = false;     ///< Shown only once it is named.

  int16_t list_depth = 0;  ///< The highest repetition level.

  // The definition levels from which a row's list is not null (and one more if it is not empty), an
  // item has a place in the innermost list, and a value is not null.
  int16_t list_level = 0;
  int16_t item_level = 0;
  int16_t value_level = 0;

  bool operator==(const ParquetColumn&) const = default;
};

/// A struct gives a column for each field, by dotted name.
std::vector<ParquetColumn> parquet_columns(const parquet::FileMetaData& metadata);

}  // namespace headrace::formats
