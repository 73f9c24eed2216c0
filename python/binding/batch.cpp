#include <nanobind/ndarray.h>

#include <dlpack/dlpack.h>
#include <algorithm>
#include <cstring>
#include <vector>

#include "bindings.h"
#include "headrace/nested.h"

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

template <typename Held>
nb::capsule keep(Held held) {
  return nb::capsule(new Held(std::move(held)),
                     [](void* pointer) noexcept { delete static_cast<Held*>(pointer); });
}

nb::object array(const Buffer& values, int64_t rows, DType dtype,
                 const std::vector<int64_t>& row_shape, const int64_t* strides = nullptr) {
  std::vector<size_t> shape = {static_cast<size_t>(rows)};
  shape.insert(shape.end(), row_shape.begin(), row_shape.end());
  return nb::cast(nb::ndarray<nb::numpy>(values.data(), shape.size(), shape.data(), keep(values),
                                         strides, dlpack_type(dtype)));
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

nb::object numbers(const Buffer& values, int64_t rows, const Field& field) {
  const nb::object plain =
      field.channels_last ? array(values, rows, field.dtype, field.shape, field.strides().data())
                          : array(values, rows, field.dtype, field.shape);
  return field.time_type.empty() ? plain : plain.attr("view")(field.time_type.c_str());
}

nb::object text(std::span<const std::byte> cell, bool decoded) {
  const char* data = cell.empty() ? "" : reinterpret_cast<const char*>(cell.data());
  return decoded ? nb::object(nb::str(data, cell.size())) : nb::bytes(data, cell.size());
}

nb::list cells(const Column& column, Kind kind) {
  const nb::object owner = kind == Kind::kImage ? keep(column.owners) : nb::object();
  nb::list list;
  for (const std::span<const std::byte> cell : column.cells) {
    list.append(kind == Kind::kImage ? image(cell, owner) : text(cell, kind == Kind::kString));
  }
  return list;
}

Buffer uninitialised(int64_t bytes) {
  const auto memory = std::make_shared_for_overwrite<int64_t[]>((bytes / 8) + 1);
  return {std::shared_ptr<std::byte>(memory, reinterpret_cast<std::byte*>(memory.get())), bytes};
}

/// Marks a column that holds no arrays, so that nothing looks through it for tensors to make.
nb::object plain_values(nb::handle rows) {
  return nb::module_::import_("headrace.batch").attr("PlainValues")(rows);
}

nb::object nested_array(const NestedToken& token) {
  const Buffer aligned = uninitialised(std::ssize(token.bytes));
  std::ranges::copy(token.bytes, aligned.data());
  return numbers(aligned, 1, token.array)[nb::int_(0)];
}

/// Returns an invalid object for the end of a list or a map.
nb::object nested_value(NestedReader& reader) {
  using enum NestedToken::Type;
  const NestedToken token = reader.next();
  if (token.type == kList) {
    nb::list items;
    while (!reader.at_end()) {
      const nb::object item = nested_value(reader);
      if (!item.is_valid()) break;
      items.append(item);
    }
    return items;
  }
  if (token.type == kMap) {
    nb::dict members;
    while (!reader.at_end()) {
      const nb::object key = nested_value(reader);
      if (!key.is_valid()) break;
      members[key] = nested_value(reader);
    }
    return members;
  }
  switch (token.type) {
    case kBool:
      return nb::bool_(token.integer != 0);
    case kInt:
      return nb::int_(token.integer);
    case kUInt:
      return nb::int_(static_cast<uint64_t>(token.integer));
    case kFloat:
      return nb::float_(token.number);
    case kString:
    case kBytes:
      return text(token.bytes, token.type == kString);
    case kArray:
      return nested_array(token);
    case kEnd:
      return {};
    default:
      return nb::none();
  }
}

nb::object nested(const Column& column, const Field& field) {
  nb::list rows;
  for (const auto cell : column.cells) {
    NestedReader reader(cell);
    rows.append(nested_value(reader));
  }
  return field.stored_type.empty() ? plain_values(rows) : nb::object(rows);
}

nb::object ragged(const Column& column, const Field& field) {
  const int64_t rows = std::ssize(column.cells);
  const Buffer offsets = uninitialised(8 * (rows + 1));
  const std::span<int64_t> ends = offsets.as<int64_t>();
  ends[0] = 0;
  nb::object values;
  if (field.kind == Kind::kList) {
    const int64_t item_bytes = field.row_bytes();
    for (int64_t row = 0; row < rows; ++row)
      ends[row + 1] = ends[row] + (std::ssize(column.cells[row]) / item_bytes);
    const Buffer joined = uninitialised(ends[rows] * item_bytes);
    std::byte* to = joined.data();
    for (const auto cell : column.cells) to = std::ranges::copy(cell, to).out;
    values = numbers(joined, ends[rows], field);
  } else {
    nb::list items;
    for (int64_t row = 0; row < rows; ++row) {
      for_each_item(column.cells[row],
                    [&](auto item) { items.append(text(item, field.kind == Kind::kStringList)); });
      ends[row + 1] = static_cast<int64_t>(items.size());
    }
    values = std::move(items);
  }
  if (field.verbatim) {
    if (field.kind == Kind::kList) values = values.attr("tolist")();
    nb::list lists;
    for (int64_t row = 0; row < rows; ++row)
      lists.append(nb::steal(PyList_GetSlice(values.ptr(), ends[row], ends[row + 1])));
    return plain_values(lists);
  }
  return nb::module_::import_("headrace.batch")
      .attr("Ragged")(values, array(offsets, rows + 1, DType::kInt64, {}));
}

nb::object column_object(const Column& column, const Field& field, int64_t rows) {
  if (!field.ragged()) return numbers(column.values, rows, field);
  if (field.kind == Kind::kNested) return nested(column, field);
  const bool list = field.kind == Kind::kList || field.kind == Kind::kBytesList ||
                    field.kind == Kind::kStringList;
  return list ? ragged(column, field) : cells(column, field.kind);
}

/// A column that has nulls becomes a list with each row's value.
nb::object with_nulls(const nb::object& values, const Column& column) {
  if (column.gaps.empty()) return values;
  nb::list nulls;
  for (const MissingValue& gap : column.gaps) nulls.append(nb::make_tuple(gap.row, gap.value));
  return nb::module_::import_("headrace._rows").attr("with_nulls")(values, nulls);
}

/// The consumer takes the capsule over by renaming it.
nb::object tensor(const Batch& batch, std::string_view column, nb::handle from_dlpack) {
  const auto drop = [](PyObject* capsule) {
    if (PyCapsule_IsValid(capsule, "dltensor") == 0) return;
    auto* const unused = static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule, "dltensor"));
    unused->deleter(unused);
  };
  return from_dlpack(nb::steal(PyCapsule_New(batch.to_dlpack(column), "dltensor", drop)));
}

}  // namespace

nb::object to_tensors(const std::optional<Batch>& given, nb::handle from_dlpack) {
  if (!given) return nb::none();
  const Batch& batch = *given;
  nb::dict columns;
  for (const Field& field : *batch.schema) {
    columns[to_text(field.name)] = tensor(batch, field.name, from_dlpack);
  }
  static const auto kIds = std::make_shared<const Schema>(1, Field{.dtype = DType::kInt64});
  const Batch ids{.schema = kIds, .columns = {{batch.ids}}, .rows = batch.rows};
  return nb::make_tuple(columns, tensor(ids, "", from_dlpack), batch.rows, batch.global_rows,
                        batch.step);
}

nb::object to_python(const std::optional<Batch>& given) {
  if (!given) return nb::none();
  const Batch& batch = *given;
  nb::dict columns;
  for (size_t i = 0; i < batch.columns.size(); ++i) {
    const Field& field = (*batch.schema)[i];
    columns[to_text(field.name)] =
        with_nulls(column_object(batch.columns[i], field, batch.rows), batch.columns[i]);
  }
  return nb::make_tuple(columns, array(batch.ids, batch.rows, DType::kInt64, {}), batch.rows,
                        batch.global_rows, batch.step);
}

}  // namespace headrace::python
