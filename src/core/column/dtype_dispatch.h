#pragma once

#include <cstdint>

#include "core/column/short_floats.h"
#include "headrace/schema.h"

namespace headrace::inline core {

using Half = _Float16;

/// Calls `visit.operator()<T>()` with the C++ type of `dtype`.
template <typename Visit>
decltype(auto) with_type(DType dtype, const Visit& visit) {
  switch (dtype) {
    case DType::kBool:
      return visit.template operator()<bool>();
    case DType::kInt8:
      return visit.template operator()<int8_t>();
    case DType::kInt16:
      return visit.template operator()<int16_t>();
    case DType::kInt32:
      return visit.template operator()<int32_t>();
    case DType::kInt64:
      return visit.template operator()<int64_t>();
    case DType::kUInt8:
      return visit.template operator()<uint8_t>();
    case DType::kUInt16:
      return visit.template operator()<uint16_t>();
    case DType::kUInt32:
      return visit.template operator()<uint32_t>();
    case DType::kUInt64:
      return visit.template operator()<uint64_t>();
    case DType::kFloat16:
      return visit.template operator()<Half>();
    case DType::kFloat32:
      return visit.template operator()<float>();
    case DType::kBFloat16:
      return visit.template operator()<BFloat16>();
    case DType::kFloat64:
      break;
  }
  return visit.template operator()<double>();
}

}  // namespace headrace::inline core
