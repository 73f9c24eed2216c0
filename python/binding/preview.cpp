#include "headrace/preview.h"

#include <nanobind/stl/array.h>

#include "bindings.h"
#include "long_call.h"
#include "options.h"

namespace headrace::python {

void bind_preview(nb::module_& module) {
  bind_option_struct<SheetOptions>(module, "SheetOptions", {})
      .def_rw("columns", &SheetOptions::columns);

  nb::class_<Caption>(module, "Caption")
      .def_ro("text", &Caption::text)
      .def_ro("left", &Caption::left)
      .def_ro("top", &Caption::top)
      .def_ro("width", &Caption::width)
      .def_ro("height", &Caption::height)
      .def_ro("color", &Caption::color)
      .def_ro("background", &Caption::background);

  nb::class_<Sheet>(module, "Sheet")
      .def_prop_ro("size",
                   [](const Sheet& self) { return std::pair(self.size.width, self.size.height); })
      .def_prop_ro("rgb",
                   [](const Sheet& self) { return nb::bytes(self.rgb.data(), self.rgb.size()); })
      .def_ro("captions", &Sheet::captions)
      .def_ro("ids", &Sheet::ids);

  module.def("draw_sheet", [](const Dataset& dataset, const SheetOptions& options) {
    return long_call([&] { return draw_sheet(dataset, options); });
  });
}

}  // namespace headrace::python
