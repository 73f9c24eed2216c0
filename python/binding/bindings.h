#pragma once

#include <nanobind/nanobind.h>

#include <string_view>

#include "headrace/batch.h"

namespace headrace::python {

namespace nb = nanobind;

void bind_errors();
void bind_image(nb::module_& module);
void bind_dataset(nb::module_& module);
void bind_loader(nb::module_& module);

/// (columns by name, ids, rows, global rows). Arrays share the batch's memory and keep it alive.
nb::tuple to_python(const Batch& batch);

/// File names need not be UTF-8, and so neither need text that quotes them.
nb::str to_text(std::string_view text);

}  // namespace headrace::python
