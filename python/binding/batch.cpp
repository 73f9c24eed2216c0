#include <nanobind/ndarray.h>

#include <dlpack/dlpack.h>
#include <algorithm>
#include <cstring>
#include <vector>

#include "arrays.h"
#include "nested.h"

namespace headrace::python {
namespace {

nb::object int64_array(const Buffer& values, int64_t count) {
  return to_array(values, count, {.dtype = DType::kInt64});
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
    list.append(kind == Kind::kImage ? image(cell, owner) : to_string(cell, kind == Kind::kString));
  }
  return list;
}

/// Marks a column that holds no arrays, so that nothing looks through it for tensors to make.
nb::object plain_values(nb::handle rows) {
  return nb::module_::import_("headrace.batch").attr("PlainValues")(rows);
}

nb::object nested(const Column& column, const Field& field) {
  nb::list rows;
  for (const auto cell : column.cells) rows.append(nested_to_python(cell));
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
    values = to_array(joined, ends[rows], field);
  } else {
    nb::list items;
    for (int64_t row = 0; row < rows; ++row) {
      for_each_item(column.cells[row], [&](auto item) {
        items.append(to_string(item, field.kind == Kind::kStringList));
      });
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
      .attr("Ragged")(values, int64_array(offsets, rows + 1));
}

nb::object column_object(const Column& column, const Field& field, int64_t rows) {
  if (!field.ragged()) return to_array(column.values, rows, field);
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

/// Returns the bytes of the sources and the number of added rows, or None for a batch that has
/// neither.
nb::object marks_of(const Batch& batch) {
  const bool mixed = batch.sources.data() != nullptr;
  if (!mixed && batch.added_rows == 0) return nb::none();
  return nb::make_tuple(mixed ? nb::bytes(batch.sources.data(), batch.sources.size()) : nb::none(),
                        batch.added_rows);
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
                        batch.step, marks_of(batch));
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
  return nb::make_tuple(columns, int64_array(batch.ids, batch.rows), batch.rows, batch.global_rows,
                        batch.step, marks_of(batch));
}

}  // namespace headrace::python
