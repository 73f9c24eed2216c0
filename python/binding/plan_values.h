#pragma once

#include <string>

#include "bindings.h"
#include "headrace/value.h"

namespace headrace::python {

/// Encodes the arguments of a reader or a verb for `call_reader` and `call_verb`. They are made of
/// None, bools, ints, floats, strings, bytes, lists, tuples and dicts.
std::string encode_arguments(nb::handle arguments);

/// Gives None, an int, a float, bytes, or a time as a dict of its "count" and "type".
nb::object from_value(const Value& value);

/// A field's parts are (name, kind, dtype, shape, stored type, verbatim), where dtype may be a time
/// type. `to_field` also takes the first four alone.
Field to_field(nb::handle parts);
nb::tuple from_field(const Field& field);
Schema to_schema(nb::handle fields);

}  // namespace headrace::python
