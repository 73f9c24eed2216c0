#pragma once

#include <span>

#include "bindings.h"

// Converts the cells of `Kind::kNested` to Python's lists, dicts and arrays, and back.
namespace headrace::python {

nb::object nested_to_python(std::span<const std::byte> cell);

/// Binds `NestedEncoder`.
void bind_nested(nb::module_& module);

}  // namespace headrace::python
