#pragma once

#include <memory>
#include <vector>

#include "bindings.h"
#include "headrace/job.h"

namespace headrace::python {

/// Reports that have the same config share one dict.
nb::list to_python(const std::vector<std::shared_ptr<const Metrics>>& configs);
nb::dict to_python(const JobStatus& status);
nb::dict to_python(const FitResult& result);
nb::list to_python(const std::vector<Notice>& notices);

}  // namespace headrace::python
