#pragma once

#include <cstdint>
#include <vector>

#include "headrace/schema.h"

namespace parquet {
class FileMetaData;
}

namespace headrace::formats {

/// Mirrors parquet::Type, so that users of this header need none of Parquet's headers.
enum class Physical : uint8_t { kBool, kInt32, kInt64, kInt96, kFloat, kDouble, kBytes, kFixed };

/// How one column is stored: a leaf of the file's schema.
struct ParquetColumn {
  Field field;
  int leaf = 0;
  Physical physical = Physical::kBool;
  int type_length = 0;
  int decimal_scale = -1;  ///< Negative unless it holds decimals.
  bool typeless = false;   ///< It holds only nulls, and so matches any type in other files.
  bool hidden = false;     ///< It is in the dataset's schema only if the user names it.

  int16_t list_depth = 0;  ///< The highest repetition level.

  // These are thresholds of the definition level. From `list_level` on, a row's list is not null,
  // and above it the list is not empty. From `item_level` on, the innermost list has an item. At
  // `value_level`, that item is not null.
  int16_t list_level = 0;
  int16_t item_level = 0;
  int16_t value_level = 0;

  bool operator==(const ParquetColumn&) const = default;
};
HEADRACE_FIELDS(ParquetColumn, field, leaf, physical, type_length, decimal_scale, typeless, hidden,
                list_depth, list_level, item_level, value_level)

/// Returns the columns of a file. A struct gives one column for each of its fields, with a dotted
/// name.
std::vector<ParquetColumn> parquet_columns(const parquet::FileMetaData& metadata);

}  // namespace headrace::formats
