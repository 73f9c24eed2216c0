#pragma once

#include <nanobind/nanobind.h>

#include <optional>
#include <string>
#include <string_view>

#include "headrace/batch.h"
#include "headrace/metrics.h"
#include "headrace/time_use.h"

namespace headrace::python {

namespace nb = nanobind;

void bind_errors();
void bind_image(nb::module_& module);
void bind_dataset(nb::module_& module);
void bind_readers(nb::module_& module);
void bind_map(nb::module_& module);
void bind_map_server(nb::module_& module);
void bind_loader(nb::module_& module);
void bind_preview(nb::module_& module);
void bind_cluster(nb::module_& module);
void bind_job(nb::module_& module);
void bind_search(nb::module_& module);
void bind_trainable(nb::module_& module);
void bind_worker(nb::module_& module);
void bind_predict(nb::module_& module);

/// (columns by name, ids, rows, global rows, step), or None. Arrays share the batch's memory and
/// keep it alive.
nb::object to_python(const std::optional<Batch>& given);

/// The same for a batch of plain arrays, which go to a framework without passing through NumPy.
nb::object to_tensors(const std::optional<Batch>& given, nb::handle from_dlpack);

/// Metrics are ints, floats and strings; anything else travels as JSON, in bytes.
nb::dict to_python(const Metrics& metrics);
nb::dict to_python(const TimeUse& time);

/// The exception object, with its traceback. Before Python 3.12, `value()` may be only its
/// arguments.
nb::object exception_of(const nb::python_error& error);
Metric to_metric(nb::handle value);
Metrics to_metrics(const nb::dict& metrics);

nb::bytes to_bytes(std::string_view bytes);
nb::object optional_bytes(const std::optional<std::string>& bytes);
std::string from_bytes(const nb::bytes& bytes);

/// File names need not be UTF-8, and so neither need text that quotes them.
nb::str to_text(std::string_view text);

}  // namespace headrace::python
