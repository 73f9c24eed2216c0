#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "headrace/schema.h"

namespace headrace {

/// One part of a cell of `Kind::kNested`. A list is `kList`, its items and `kEnd`. A map is `kMap`,
/// each key followed by its value, and `kEnd`.
struct NestedToken {
  enum class Type : uint8_t {
    kNull,
    kBool,
    kInt,
    kUInt,
    kFloat,
    kString,
    kBytes,
    kArray,  ///< Numbers in a shape. A time is an array with an empty shape.
    kList,
    kMap,
    kEnd,
  };

  Type type = Type::kNull;
  int64_t integer = 0;  ///< A kBool or kInt, or the bits of a kUInt.
  double number = 0;    ///< A kFloat.

  /// A kString, a kBytes, or the numbers of a kArray. They lie within the cell, at any address.
  std::span<const std::byte> bytes;

  Field array;  ///< The `dtype`, `shape` and `time_type` of a kArray.

  [[nodiscard]] std::string_view text() const {
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
  }
};

/// Goes through a cell of `Kind::kNested`, which must outlive it. An empty cell holds a null.
class NestedReader {
 public:
  explicit NestedReader(std::span<const std::byte> cell) : rest_(cell) {}

  [[nodiscard]] bool at_end() const { return rest_.empty(); }

  /// What is not read yet.
  [[nodiscard]] std::span<const std::byte> rest() const { return rest_; }

  /// Throws DataError if the cell ends within the token.
  NestedToken next();

 private:
  std::span<const std::byte> take(uint64_t bytes);
  template <typename T>
  T take();
  Field take_array_field();

  std::span<const std::byte> rest_;
};

}  // namespace headrace
