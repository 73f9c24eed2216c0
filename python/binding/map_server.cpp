#include "headrace/adapter/map_server.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <utility>

#include "bindings.h"

namespace headrace::python {

void bind_map_server(nb::module_& module) {
  module.def("set_map_server", [](const std::vector<nb::bytes>& command) {
    std::vector<std::string> words(command.size());
    std::ranges::transform(command, words.begin(), from_bytes);
    set_map_server(std::move(words));
  });
  module.def("set_map_scope", &set_map_scope);
  module.def("load_in_map_server",
             [](const nb::callable& load) { load_in_map_server([&] { load(); }); });
  nb::class_<MapSetting>(module, "MapSetting")
      .def_prop_ro("variables",
                   [](const MapSetting& self) {
                     nb::dict variables;
                     for (const auto& [name, value] : self.variables) {
                       variables[to_bytes(name)] = optional_bytes(value);
                     }
                     return variables;
                   })
      .def_prop_ro("folder", [](const MapSetting& self) { return to_bytes(self.folder); })
      .def_ro("payload", &MapSetting::payload);
  module.def("serve_map_functions", [](const nb::callable& fork) {
    return serve_map_functions([&] { return nb::cast<int64_t>(fork()); });
  });
  module.def("serve_map_processes", [](const nb::callable& fork) {
    return serve_map_processes([&] { return nb::cast<int64_t>(fork()); });
  });
}

}  // namespace headrace::python
