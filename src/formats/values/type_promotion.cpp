#include "formats/values/type_promotion.h"

#include <algorithm>

#include "core/column/cells.h"
#include "core/column/ragged_array.h"
#include "core/column/scalar_value.h"

namespace headrace::formats {
namespace {

/// This relies on the order of `DType`: bool, then signed, unsigned and floats, each by size.
DType wider(DType one, DType other) {
  if (one == other) return one;
  if (one == DType::kBFloat16) one = DType::kFloat32;
  if (other == DType::kBFloat16) other = DType::kFloat32;
  const auto [low, high] = std::minmax(one, other);
  const auto same_family = [&](DType first, DType last) { return low >= first && high <= last; };
  if (low == DType::kBool || same_family(DType::kInt8, DType::kInt64) ||
      same_family(DType::kUInt8, DType::kUInt64) || low >= DType::kFloat16) {
    return high;
  }
  if (high >= DType::kFloat16) {
    return size_of(low) <= 2 ? std::max(high, DType::kFloat32) : DType::kFloat64;
  }
  if (high == DType::kUInt8) return std::max(low, DType::kInt16);
  return high == DType::kUInt16 ? std::max(low, DType::kInt32) : DType::kInt64;
}

bool is_text(Kind kind) {
  return kind == Kind::kString || kind == Kind::kBytes;
}

Field promote_nested(const Field& one, const Field& other) {
  const std::optional<Field> first = numbers_layout(one);
  const std::optional<Field> second = numbers_layout(other);
  const bool alike = first && second && first->time_type == second->time_type;
  if (const auto wide = alike ? promote(*first, *second) : std::nullopt)
    return array_type(*wide, wide->shape);
  return {.name = one.name, .kind = Kind::kNested, .stored_type = "nested arrays"};
}

}  // namespace

std::optional<Field> promote(Field one, const Field& other) {
  one.verbatim = one.verbatim && other.verbatim;
  if (one.kind == other.kind && one.type_name() == other.type_name()) return one;
  if (one.kind == Kind::kNested && other.kind == Kind::kNested) return promote_nested(one, other);
  if (is_text(one.kind) && is_text(other.kind)) return Field{one.name, Kind::kBytes};
  if (lists_cells(one.kind) && lists_cells(other.kind)) return Field{one.name, Kind::kBytesList};
  // Writers without Arrow's schema store a fixed list as a plain one.
  const auto is_vector = [](const Field& field) {
    return field.kind == Kind::kList ? field.shape.empty()
                                     : field.kind == Kind::kArray && field.shape.size() == 1;
  };
  if (one.kind != other.kind && is_vector(one) && is_vector(other)) {
    one.kind = Kind::kList;
    one.shape.clear();
  } else if (one.kind != other.kind || one.shape != other.shape || one.kind == Kind::kUnsupported) {
    return std::nullopt;
  }
  if (!same_sort_of_time(one.time_type, other.time_type)) return std::nullopt;
  if (!one.time_type.empty() && nanoseconds_in(other.time_type) < nanoseconds_in(one.time_type)) {
    one.time_type = other.time_type;
  }
  one.dtype = wider(one.dtype, other.dtype);
  return one;
}

}  // namespace headrace::formats
