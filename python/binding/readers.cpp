#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "headrace/adapter/named_ops.h"
#include "long_call.h"
#include "plan_values.h"

namespace headrace::python {
namespace {

using Bytes = nb::ndarray<const uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

void bind_memory(nb::module_& module) {
  module.def("from_arrow", [](const nb::capsule& capsule, bool nested) {
    auto* const stream = static_cast<ArrowArrayStream*>(capsule.data("arrow_array_stream"));
    return long_call([&] { return from_arrow(stream, nested); });
  });
  module.def("from_arrays", [](nb::handle fields, const std::vector<Bytes>& arrays) {
    std::vector<Buffer> values;
    for (const Bytes& array : arrays) {
      auto* const data =
          reinterpret_cast<std::byte*>(const_cast<uint8_t*>(array.data()));  // Only read.
      values.emplace_back(std::shared_ptr<std::byte>(std::make_shared<Bytes>(array), data),
                          array.size());
    }
    return from_arrays(to_schema(fields), values);
  });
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
  bind_memory(module);
  module.def("close_s3", &close_s3, nb::call_guard<nb::gil_scoped_release>());
  module.def("s3_is_inherited", &s3_is_inherited);
  module.def("deserialize", [](const nb::bytes& bytes) {
    return long_call([plan = from_bytes(bytes)] { return Dataset::deserialize(plan); });
  });
}

}  // namespace headrace::python
