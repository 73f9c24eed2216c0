#include "headrace/dataset.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "long_call.h"

namespace headrace::python {
namespace {

using Names = std::vector<std::string>;
using Settings = std::vector<std::pair<std::string, std::string>>;

// Paths and class names cross as bytes, since they need not be UTF-8.

Names to_names(const std::vector<nb::bytes>& list) {
  Names names;
  names.reserve(list.size());
  for (const nb::bytes& bytes : list) names.push_back(from_bytes(bytes));
  return names;
}

nb::list describe_schema(const Dataset& dataset) {
  nb::list fields;
  for (const Field& field : dataset.schema()) {
    const std::string type = field.ragged() ? field.type_name() : std::string(name_of(field.dtype));
    fields.append(nb::make_tuple(to_text(field.name), type, field.shape));
  }
  return fields;
}

void bind_readers(nb::module_& module) {
  module.def(
      "read_parquet",
      [](const std::vector<nb::bytes>& paths, const std::optional<Names>& columns,
         const Settings& storage) {
        const ParquetOptions options{columns, StorageOptions::parse(storage)};
        return long_call([&, names = to_names(paths)] { return read_parquet(names, options); });
      },
      nb::arg(), nb::arg().none(), nb::arg());
  module.def("read_images", [](const nb::bytes& root, const std::vector<nb::bytes>& classes,
                               const Settings& storage) {
    const ImageFolderOptions options{to_names(classes), StorageOptions::parse(storage)};
    return long_call([&, path = from_bytes(root)] { return read_images(path, options); });
  });
  module.def(
      "read_idx",
      [](const nb::bytes& images, const std::optional<nb::bytes>& labels, const Settings& storage) {
        IdxOptions options{.storage = StorageOptions::parse(storage)};
        if (labels) options.labels = from_bytes(*labels);
        return long_call([&, path = from_bytes(images)] { return read_idx(path, options); });
      },
      nb::arg(), nb::arg().none(), nb::arg());
  module.def("close_s3", &close_s3, nb::call_guard<nb::gil_scoped_release>());
  module.def("s3_is_inherited", &s3_is_inherited);
  module.def("deserialize", [](const nb::bytes& bytes) {
    return long_call([plan = from_bytes(bytes)] { return Dataset::deserialize(plan); });
  });
}

}  // namespace

void bind_dataset(nb::module_& module) {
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
      .def("decode_image", &Dataset::decode_image)
      .def("repeat", &Dataset::repeat)
      .def("limit", &Dataset::limit)
      .def("cache", [](const Dataset& self) { return long_call([&] { return self.cache(); }); })
      .def("serialize", [](const Dataset& self) { return to_bytes(self.serialize()); });
  bind_readers(module);
}

}  // namespace headrace::python
