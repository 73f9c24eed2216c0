#pragma once

#include <vector>

#include "bindings.h"
#include "headrace/value.h"

namespace headrace::python {

/// From None, an int, a float, bytes, or a time as (count, type).
Value to_value(nb::handle value);
std::vector<Value> to_values(nb::handle values);

/// The inverse.
nb::object from_value(const Value& value);

/// From a list of (name, kind, dtype, shape), where dtype may be a time type.
Schema to_schema(nb::handle fields);

}  // namespace headrace::python
