#include "headrace/dataset.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "headrace/adapter/named_ops.h"
#include "long_call.h"
#include "plan_values.h"
#include "typed_batch.h"

namespace headrace::python {
namespace {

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

nb::list class_names(const std::vector<std::string>& classes) {
  nb::list names;
  for (const std::string& name : classes) names.append(to_bytes(name));
  return names;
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
      .value("string_list", Kind::kStringList)
      .value("nested", Kind::kNested);
  nb::class_<Dataset>(module, "Dataset")
      .def("size", &Dataset::size)
      .def("schema", &describe_schema)
      .def("classes", [](const Dataset& self) { return class_names(self.classes()); })
      .def("classes_by_column",
           [](const Dataset& self) {
             nb::dict columns;
             for (const auto& [column, names] : self.classes_by_column())
               columns[to_text(column)] = class_names(names);
             return columns;
           })
      .def("packing",
           [](const Dataset& self) {
             nb::dict counts;
             if (const std::optional<TokenCounts> packing = self.packing()) {
               for_each_member<TokenCounts>([&](const auto& member) {
                 counts[to_text(member.name)] = (*packing).*member.pointer;
               });
             }
             return counts;
           })
      .def("row_bytes", &Dataset::row_bytes)
      .def("apply",
           [](const Dataset& self, const std::string& verb, const nb::dict& arguments) {
             return long_call([&, encoded = encode_arguments(arguments)] {
               return call_verb(self, verb, encoded);
             });
           })
      .def(
          "vocabulary",
          [](const Dataset& self, const std::string& column, int64_t min_count) {
            nb::list values;
            for (const Value& value : long_call([&] { return self.vocabulary(column, min_count); }))
              values.append(from_value(value));
            return values;
          })
      .def("sources",
           [](const Dataset& self) {
             nb::list keys;
             for (const Value& key : self.sources()) keys.append(from_value(key));
             return keys;
           })
      .def("first_rows",
           [](const Dataset& self, int64_t rows) -> BatchParts {
             return to_python(long_call([&] { return self.first_rows(rows); }));
           })
      .def("slice",
           [](const Dataset& self, int64_t first, int64_t rows) -> BatchParts {
             return to_python(long_call([&] { return self.slice(first, rows); }));
           })
      .def("serialize", [](const Dataset& self) { return to_bytes(self.serialize()); })
      .def("serialize_for_host", [](const Dataset& self) {
        using Lease = std::shared_ptr<const void>;
        const Dataset::HostPlan plan = self.serialize_for_host();
        const nb::capsule lease(new Lease(plan.lease),
                                [](void* held) noexcept { delete static_cast<Lease*>(held); });
        return std::pair(to_bytes(plan.bytes), nb::object(lease));
      });
}

}  // namespace headrace::python
