#include "arrays.h"

#include <vector>

namespace headrace::python {
namespace {

nb::dlpack::dtype dlpack_type(DType dtype) {
  using Code = nb::dlpack::dtype_code;
  Code code = dtype >= DType::kUInt8 ? Code::UInt : Code::Int;
  if (dtype >= DType::kFloat16) code = Code::Float;
  if (dtype == DType::kBool) code = Code::Bool;
  if (dtype == DType::kBFloat16) code = Code::Int;  // NumPy lacks it, so torch is given the bits.
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * size_of(dtype)), 1};
}

}  // namespace

nb::object to_array(const Buffer& values, int64_t rows, const Field& field) {
  std::vector<size_t> shape = {static_cast<size_t>(rows)};
  shape.insert(shape.end(), field.shape.begin(), field.shape.end());
  const std::vector<int64_t> strides =
      field.channels_last ? field.strides() : std::vector<int64_t>();
  const nb::object plain = nb::cast(
      nb::ndarray<nb::numpy>(values.data(), shape.size(), shape.data(), keep(values),
                             strides.empty() ? nullptr : strides.data(), dlpack_type(field.dtype)));
  return field.time_type.empty() ? plain : plain.attr("view")(field.time_type.c_str());
}

nb::object to_string(std::span<const std::byte> cell, bool decoded) {
  const char* data = cell.empty() ? "" : reinterpret_cast<const char*>(cell.data());
  return decoded ? nb::object(nb::str(data, cell.size())) : nb::bytes(data, cell.size());
}

Buffer uninitialised(int64_t bytes) {
  const auto memory = std::make_shared_for_overwrite<int64_t[]>((bytes / 8) + 1);
  return {std::shared_ptr<std::byte>(memory, reinterpret_cast<std::byte*>(memory.get())), bytes};
}

}  // namespace headrace::python
