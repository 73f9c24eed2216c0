#include "headrace/dataset.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "long_call.h"
#include "plan_values.h"

namespace headrace::python {
namespace {

using Names = std::vector<std::string>;

nb::list describe_schema(const Dataset& dataset) {
  nb::list fields;
  for (const Field& field : dataset.schema()) {
    const Field number{.dtype = field.dtype, .time_type = field.time_type};
    fields.append(field.ragged()
                      ? nb::make_tuple(to_text(field.name), field.type_name(), nb::list())
                      : nb::make_tuple(to_text(field.name), number.type_name(), field.shape));
  }
  return fields;
}

}  // namespace

void bind_dataset(nb::module_& module) {
  nb::enum_<Kind>(module, "Kind")
      .value("array", Kind::kArray)
      .value("bytes", Kind::kBytes)
      .value("string", Kind::kString)
      .value("image", Kind::kImage)
      .value("list", Kind::kList)
      .value("bytes_list", Kind::kBytesList)
      .value("string_list", Kind::kStringList);
  nb::class_<Dataset>(module, "Dataset")
      .def("size", &Dataset::size)
      .def("schema", &describe_schema)
      .def("classes",
           [](const Dataset& self) {
             nb::list names;
             for (const std::string& name : self.classes()) names.append(to_bytes(name));
             return names;
           })
      .def("select", &Dataset::select)
      .def(
          "stack",
          [](const Dataset& self, const std::string& name, const Names& columns,
             const std::optional<std::string>& dtype) {
            return self.stack(name, columns,
                              dtype ? std::optional(parse_dtype(*dtype)) : std::nullopt);
          },
          nb::arg(), nb::arg(), nb::arg().none())
      .def("cast", [](const Dataset& self, const std::string& column,
                      const std::string& dtype) { return self.cast(column, parse_dtype(dtype)); })
      .def(
          "fill_null",
          [](const Dataset& self, const std::string& column, nb::handle value) {
            return self.fill_null(column, to_value(value));
          },
          nb::arg(), nb::arg().none())
      .def(
          "pad",
          [](const Dataset& self, const std::string& column, int64_t length, nb::handle value,
             bool truncate) { return self.pad(column, length, {to_value(value), truncate}); },
          nb::arg(), nb::arg(), nb::arg().none(), nb::arg())
      .def("vocabulary",
           [](const Dataset& self, const std::string& column) {
             nb::list values;
             for (const Value& value : long_call([&] { return self.vocabulary(column); }))
               values.append(from_value(value));
             return values;
           })
      .def(
          "lookup",
          [](const Dataset& self, const std::string& column, nb::handle vocabulary,
             std::optional<int64_t> unknown) {
            return self.lookup(column, to_values(vocabulary), unknown);
          },
          nb::arg(), nb::arg(), nb::arg().none())
      .def("hash", &Dataset::hash)
      .def(
          "decode_image",
          [](const Dataset& self, const std::string& column, const std::vector<image::Step>& steps,
             const std::optional<std::string>& height, const std::optional<std::string>& width,
             bool exif_orientation) {
            return self.decode_image(column, steps, {height, width, exif_orientation});
          },
          nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg())
      .def("split", &Dataset::split, nb::arg(), nb::arg().none())
      .def("split_rows", &Dataset::split_rows, nb::arg(), nb::arg().none())
      .def("head",
           [](const Dataset& self, int64_t rows) {
             nb::list batches;
             for (const Batch& batch : long_call([&] { return self.head(rows); }))
               batches.append(to_python(batch));
             return batches;
           })
      .def("repeat", &Dataset::repeat)
      .def("limit", &Dataset::limit)
      .def("cache", [](const Dataset& self) { return long_call([&] { return self.cache(); }); })
      .def("serialize", [](const Dataset& self) { return to_bytes(self.serialize()); });
}

}  // namespace headrace::python
