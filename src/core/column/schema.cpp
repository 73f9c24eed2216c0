#include "headrace/schema.h"

#include <fmt/ranges.h>

#include <array>

#include "core/column/dtype_dispatch.h"
#include "core/fail.h"

namespace headrace {
namespace {

constexpr std::array<std::string_view, 13> kNames = {
    "bool",   "int8",   "int16",   "int32",   "int64",   "uint8",   "uint16",
    "uint32", "uint64", "float16", "float32", "float64", "bfloat16"};

}  // namespace

std::string_view name_of(DType dtype) {
  return kNames.at(static_cast<size_t>(dtype));
}

DType parse_dtype(std::string_view name) {
  for (size_t i = 0; i < kNames.size(); ++i) {
    if (kNames[i] == name) return static_cast<DType>(i);
  }
  fail<ArgumentError>("unknown dtype '{}'; use one of {}", name, fmt::join(kNames, ", "));
}

int64_t size_of(DType dtype) {
  return with_type(dtype, []<typename T>() { return int64_t{sizeof(T)}; });
}

int64_t Field::row_values() const {
  int64_t values = 1;
  for (const int64_t extent : shape) values *= extent;
  return values;
}

std::vector<int64_t> Field::strides() const {
  if (channels_last) return {row_values(), 1, shape[2] * shape[0], shape[0]};
  std::vector<int64_t> steps(shape.size() + 1, 1);
  for (size_t axis = shape.size(); axis > 0; --axis)
    steps[axis - 1] = steps[axis] * shape[axis - 1];
  return steps;
}

std::string Field::type_name() const {
  switch (kind) {
    case Kind::kBytes:
      return "bytes";
    case Kind::kString:
      return "string";
    case Kind::kImage:
      return "image";
    case Kind::kUnsupported:
      return fmt::format("unsupported ({})", stored_type);
    case Kind::kBytesList:
      return "list<bytes>";
    case Kind::kStringList:
      return "list<string>";
    case Kind::kNested:
      return stored_type.empty() ? "nested" : stored_type;
    case Kind::kArray:
    case Kind::kList:
      break;
  }
  std::string text = time_type.empty() ? std::string(name_of(dtype)) : time_type;
  std::vector<std::string> extents;
  extents.reserve(shape.size());
  for (const int64_t extent : shape)
    extents.push_back(extent == kAnyExtent ? "?" : std::to_string(extent));
  if (!shape.empty()) text += fmt::format("[{}]", fmt::join(extents, ", "));
  return kind == Kind::kList ? fmt::format("list<{}>", text) : text;
}

}  // namespace headrace
