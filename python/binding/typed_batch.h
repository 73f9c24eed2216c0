#pragma once

#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>

#include "bindings.h"

namespace headrace::python {

/// Holds the result of `to_python` or `to_tensors` for a batch. The stub shows this type, where it
/// would show an `nb::object` as `object`.
using BatchTuple = std::tuple<nb::dict, nb::any, int64_t, int64_t, int64_t, nb::any>;
using OptionalBatch = nb::typed<nb::object, std::optional<BatchTuple>>;
using BatchParts = nb::typed<nb::object, BatchTuple>;

}  // namespace headrace::python
