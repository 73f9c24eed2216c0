#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/fields.h"

namespace headrace {

enum class DType : uint8_t {
  kBool,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUInt8,
  kUInt16,
  kUInt32,
  kUInt64,
  kFloat16,
  kFloat32,
  kFloat64,
  kBFloat16,  ///< Only casts make it.
};

/// NumPy's name for the type.
std::string_view name_of(DType dtype);

/// The inverse of `name_of`. Throws ArgumentError.
DType parse_dtype(std::string_view name);

int64_t size_of(DType dtype);

/// What one row of a column holds.
enum class Kind : uint8_t {
  kArray,        ///< Numbers in a fixed shape; a scalar has an empty one.
  kBytes,        ///< Any number of bytes, such as an encoded image.
  kString,       ///< UTF-8 text.
  kImage,        ///< Decoded pixels of any size: an `ImageHeader`, then [height, width, 3].
  kUnsupported,  ///< Listed in the schema, but an error to read.
  kList,         ///< Any number of items, each of them numbers in a fixed shape.
  kBytesList,    ///< Any number of items, each a uint32 length and then so many bytes.
  kStringList,   ///< Likewise, of UTF-8 text.
  kNested,       ///< Lists, maps and arrays of any shape, which `NestedReader` reads.
};

struct ImageHeader {
  int32_t height;
  int32_t width;
};

struct Field {
  std::string name;
  Kind kind = Kind::kArray;
  DType dtype = DType::kUInt8;
  std::vector<int64_t> shape;

  /// For kUnsupported: what the file calls it. For kNested: empty if the values hold no arrays but
  /// times, and else the name of their type, such as "float32[80, ?]".
  std::string stored_type;

  /// For int64 that counts time, NumPy's name for it: "datetime64[us]" or "timedelta64[ms]".
  std::string time_type;

  /// In a batch: a shape of [3, height, width] lies in memory as [height, width, 3].
  bool channels_last = false;

  /// Python gets the values as a document had them: a list as a plain list and not as part of a
  /// `Ragged`, and in a mapped function a null as None.
  bool verbatim = false;

  /// For kList: a batch has the rows as one array, filled with this number up to the longest.
  std::optional<double> pad_value;

  bool operator==(const Field&) const = default;

  /// Whether rows differ in size.
  [[nodiscard]] bool ragged() const { return kind != Kind::kArray; }

  /// Numbers in one row of a kArray or one item of a kList, and their size.
  [[nodiscard]] int64_t row_values() const;
  [[nodiscard]] int64_t row_bytes() const { return row_values() * size_of(dtype); }

  /// How many numbers apart the rows are, and then the neighbours along each axis of `shape`.
  [[nodiscard]] std::vector<int64_t> strides() const;

  /// Such as "int64", "float32[3, 224, 224]", "list<int32>" or "bytes".
  [[nodiscard]] std::string type_name() const;
};
HEADRACE_FIELDS(Field, name, kind, dtype, shape, stored_type, time_type, channels_last, verbatim,
                pad_value)

/// The extent of an axis that differs from row to row.
inline constexpr int64_t kAnyExtent = -1;

/// The type whose rows are arrays of the numbers `values`. It is a kArray if all extents are fixed,
/// a kList if only the first is `kAnyExtent`, and else kNested.
Field array_type(Field values, std::vector<int64_t> extents);

/// The inverse of `Field::type_name`, where "?" is `kAnyExtent`. Throws ArgumentError.
Field parse_type(std::string_view type);

using Schema = std::vector<Field>;

}  // namespace headrace
