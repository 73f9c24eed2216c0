#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

#include "core/column/cells.h"
#include "headrace/nested.h"

namespace headrace::inline core {

/// Writes one value into the open cell of a `Kind::kNested` column, as `NestedReader` reads it.
/// Lists and maps must not nest more than `kMaxNesting` levels deep.
class NestedWriter {
 public:
  using Type = NestedToken::Type;

  explicit NestedWriter(CellWriter& cells) : cells_(cells) {}

  void null() { put(Type::kNull); }
  void boolean(bool value) { put(Type::kBool, static_cast<uint8_t>(value)); }
  void integer(int64_t value) { put(Type::kInt, value); }
  void unsigned_integer(uint64_t value) { put(Type::kUInt, value); }
  void number(double value) { put(Type::kFloat, value); }

  /// `text` must be UTF-8.
  void string(std::string_view text) { put_sized(Type::kString, cell_of(text)); }
  void bytes(Cell value) { put_sized(Type::kBytes, value); }

  /// Writes the `dtype`, `shape` and `time_type` of `field`. Returns the place for its
  /// `row_bytes()`, which must be filled before the next call.
  std::byte* array(const Field& field) {
    put(Type::kArray, field.dtype, static_cast<uint8_t>(field.shape.size()),
        static_cast<uint8_t>(field.time_type.size()));
    for (const int64_t extent : field.shape) put(extent);
    cells_.append(cell_of(field.time_type));
    return cells_.extend(field.row_bytes());
  }

  void begin_list() { put(Type::kList); }
  void begin_map() { put(Type::kMap); }
  void end() { put(Type::kEnd); }

 private:
  template <typename... Parts>
  void put(Parts... parts) {
    std::byte* to = cells_.extend((sizeof parts + ...));
    ((std::memcpy(to, &parts, sizeof parts), to += sizeof parts), ...);
  }

  void put_sized(Type type, Cell value) {
    put(type, static_cast<uint32_t>(value.size()));
    cells_.append(value);
  }

  CellWriter& cells_;
};

}  // namespace headrace::inline core
