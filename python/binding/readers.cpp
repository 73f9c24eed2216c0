#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "headrace/adapter/named_ops.h"
#include "long_call.h"
#include "plan_values.h"

namespace headrace::python {
namespace {

void bind_memory(nb::module_& module) {
  module.def("from_arrow", [](const nb::capsule& capsule, bool nested) {
    auto* const stream = static_cast<ArrowArrayStream*>(capsule.data("arrow_array_stream"));
    return long_call([&] { return from_arrow(stream, nested); });
  });
  module.def("from_arrays", [](nb::handle fields, const std::vector<ArrayBytes>& arrays) {
    std::vector<Buffer> values;
    for (const ArrayBytes& array : arrays) {
      auto* const data =
          reinterpret_cast<std::byte*>(const_cast<uint8_t*>(array.data()));  // Only read.
      values.emplace_back(std::shared_ptr<std::byte>(std::make_shared<ArrayBytes>(array), data),
                          array.size());
    }
    return from_arrays(to_schema(fields), values);
  });
}

using Settings = std::vector<std::pair<std::string, std::string>>;

nb::dict describe_storage(const StorageOptions& options) {
  nb::dict described;
  for_each_member<StorageOptions>([&](const auto& member) {
    described[std::string(member.name).c_str()] = options.*member.pointer;
  });
  return described;
}

}  // namespace

void bind_readers(nb::module_& module) {
  module.def("read", [](const std::string& reader, const nb::dict& arguments) {
    return long_call(
        [&, encoded = encode_arguments(arguments)] { return call_reader(reader, encoded); });
  });
  module.def("concat", [](const std::vector<Dataset>& parts) {
    return long_call([&] { return concat(parts); });
  });
  module.def("mix", [](const std::vector<Dataset>& parts, const nb::dict& arguments) {
    return long_call(
        [&, encoded = encode_arguments(arguments)] { return call_mix(parts, encoded); });
  });
  bind_memory(module);
  module.def("storage_settings", [](const std::string& path, const Settings& settings) {
    return describe_storage(StorageOptions::parse(settings).resolved(path));
  });
  module.def("storage_variables", &storage_variables);
  module.def("close_s3", &close_s3, nb::call_guard<nb::gil_scoped_release>());
  module.def("s3_is_inherited", &s3_is_inherited);
  module.def("deserialize", [](const nb::bytes& bytes) {
    return long_call([plan = from_bytes(bytes)] { return Dataset::deserialize(plan); });
  });
}

}  // namespace headrace::python
