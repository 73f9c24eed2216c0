#include <nanobind/ndarray.h>

#include <cstring>
#include <vector>

#include "bindings.h"

namespace headrace::python {
namespace {

nb::dlpack::dtype dlpack_type(DType dtype) {
  using Code = nb::dlpack::dtype_code;
  Code code = dtype >= DType::kUInt8 ? Code::UInt : Code::Int;
  if (dtype >= DType::kFloat16) code = Code::Float;
  if (dtype == DType::kBool) code = Code::Bool;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * size_of(dtype)), 1};
}

template <typename Held>
nb::capsule keep(Held held) {
  return nb::capsule(new Held(std::move(held)),
                     [](void* pointer) noexcept { delete static_cast<Held*>(pointer); });
}

nb::object array(const Buffer& values, int64_t rows, DType dtype,
                 const std::vector<int64_t>& row_shape) {
  std::vector<size_t> shape = {static_cast<size_t>(rows)};
  shape.insert(shape.end(), row_shape.begin(), row_shape.end());
  return nb::cast(nb::ndarray<nb::numpy>(values.data(), shape.size(), shape.data(), keep(values),
                                         nullptr, dlpack_type(dtype)));
}

/// A [3, height, width] view of a cell's interleaved pixels.
nb::object image(std::span<const std::byte> cell, nb::handle owner) {
  ImageHeader header{};
  std::memcpy(&header, cell.data(), sizeof header);
  auto* pixels = const_cast<std::byte*>(cell.data()) + sizeof header;  // The batch's own copy.
  return nb::cast(nb::ndarray<nb::numpy, uint8_t>(
      pixels, {3, static_cast<size_t>(header.height), static_cast<size_t>(header.width)}, owner,
      {1, int64_t{3} * header.width, 3}));
}

nb::list cells(const Column& column, Kind kind) {
  const nb::object owner = kind == Kind::kImage ? keep(column.owners) : nb::object();
  nb::list list;
  for (const std::span<const std::byte> cell : column.cells) {
    const char* data = cell.empty() ? "" : reinterpret_cast<const char*>(cell.data());
    if (kind == Kind::kImage) {
      list.append(image(cell, owner));
    } else if (kind == Kind::kString) {
      list.append(nb::str(data, cell.size()));
    } else {
      list.append(nb::bytes(data, cell.size()));
    }
  }
  return list;
}

}  // namespace

nb::object to_python(const std::optional<Batch>& given) {
  if (!given) return nb::none();
  const Batch& batch = *given;
  nb::dict columns;
  for (size_t i = 0; i < batch.columns.size(); ++i) {
    const Field& field = (*batch.schema)[i];
    const Column& column = batch.columns[i];
    columns[to_text(field.name)] = field.ragged()
                                       ? cells(column, field.kind)
                                       : array(column.values, batch.rows, field.dtype, field.shape);
  }
  return nb::make_tuple(columns, array(batch.ids, batch.rows, DType::kInt64, {}), batch.rows,
                        batch.global_rows, batch.step);
}

}  // namespace headrace::python
