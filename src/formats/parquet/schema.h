#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/arithmetic.h"
#include "headrace/schema.h"

namespace arrow {
class KeyValueMetadata;
}

namespace parquet {
class SchemaDescriptor;
}

namespace headrace::formats {

/// Mirrors parquet::Type, so that users of this header need none of Parquet's headers.
enum class Physical : uint8_t { kBool, kInt32, kInt64, kInt96, kFloat, kDouble, kBytes, kFixed };

/// A part of a nested type, whichever of Parquet's encodings of lists and maps it has.
struct NestedNode {
  /// The only child of a list is its item. That of a map is its entry: a struct of key and value,
  /// or the key alone.
  enum class Shape : uint8_t { kValue, kStruct, kList, kMap };

  Shape shape = Shape::kValue;
  std::string name;  ///< If it is a struct's field.

  /// From this definition level on it is not null. Above it, a list or a map is not empty.
  int16_t level = 0;
  int16_t repetition = 0;  ///< The repetition level of each item after the first.
  Range leaves;            ///< The file's leaves below it.
  std::vector<NestedNode> children;

  bool operator==(const NestedNode&) const = default;
};
HEADRACE_FIELDS(NestedNode, shape, name, level, repetition, leaves, children)

/// What a leaf's type says beyond the `Field` as which it is read.
struct LeafAnnotation {
  std::string zone;  ///< It is empty for times without one.
  int decimal_precision = 0;
  bool time_of_day = false;
  bool ordered = false;  ///< Whether its values are categories with an order.
  bool period = false;   ///< Whether its integers count pandas' periods.

  /// The name of the table's index, if pandas has stored that as a range, and so in no column.
  std::string range_index;

  bool operator==(const LeafAnnotation&) const = default;
};
HEADRACE_FIELDS(LeafAnnotation, zone, decimal_precision, time_of_day, ordered, period, range_index)

/// How one column is stored: a leaf of the file's schema or, if it is nested, several from `leaf`
/// on.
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

  std::vector<std::string> classes;  ///< The names that its numbers stand for, if any.

  LeafAnnotation annotation;
  int struct_columns = 0;     ///< For the field of a struct, how many columns that was cut into.
  int struct_name_bytes = 0;  ///< The struct's name is so much of the column's.

  /// For a column that may be read as `Kind::kNested`: its type, and a column of single values for
  /// each of its leaves.
  NestedNode tree;
  std::vector<ParquetColumn> leaves;

  /// A column for each leaf that must be read.
  [[nodiscard]] std::span<const ParquetColumn> parts() const {
    return leaves.empty() ? std::span(this, 1) : std::span(leaves);
  }

  bool operator==(const ParquetColumn&) const = default;
};
HEADRACE_FIELDS(ParquetColumn, field, leaf, physical, type_length, decimal_scale, typeless, hidden,
                list_depth, list_level, item_level, value_level, classes, annotation,
                struct_columns, struct_name_bytes, tree, leaves)

/// Returns the columns of a file, whose `metadata` may be null. A struct gives one column for each
/// of its fields, with a dotted name. With `nested` it is one column, and those of its fields that
/// are in no list are hidden ones.
std::vector<ParquetColumn> parquet_columns(const parquet::SchemaDescriptor& schema,
                                           const arrow::KeyValueMetadata* metadata, bool nested);

/// Returns the column's entry in `LogicalTypes`.
std::string logical_type_of(const ParquetColumn& column);

/// How much one leaf holds in some rows.
struct LeafSize {
  int64_t rows = 0;
  int64_t values = 0;  ///< Nulls included.
  int64_t bytes = 0;   ///< Of its values, once they are decoded.
};
HEADRACE_FIELDS(LeafSize, rows, values, bytes)

/// Estimates the bytes that the leaf `part` adds to the cells of the ragged `field`.
int64_t ragged_bytes(const Field& field, const ParquetColumn& part, LeafSize size);

}  // namespace headrace::formats
