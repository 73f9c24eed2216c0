#include <nanobind/stl/string_view.h>

#include "bindings.h"
#include "headrace/byte_size.h"
#include "long_call.h"

// NOLINTNEXTLINE(performance-unnecessary-value-param)
NB_MODULE(_native, module) {
  using namespace headrace::python;  // NOLINT(google-build-using-namespace)
  // A loader that a daemon thread or a traceback still holds at exit is no leak to report.
  nb::set_leak_warnings(false);
  module.attr("version") = HEADRACE_VERSION;
  module.def("parse_bytes", &headrace::parse_bytes);
  collect_warnings();
  bind_errors();
  bind_image(module);
  bind_dataset(module);
  bind_readers(module);
  bind_map(module);
  bind_map_server(module);
  bind_loader(module);
  bind_preview(module);
  bind_job(module);
  bind_cluster(module);
  bind_search(module);
  bind_worker(module);
  bind_predict(module);
}
