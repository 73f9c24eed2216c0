#pragma once

#include <vector>

#include "bindings.h"
#include "headrace/job.h"

namespace headrace::python {

nb::dict to_python(const JobStatus& status);
nb::dict to_python(const FitResult& result);
nb::list to_python(const std::vector<Notice>& notices);

}  // namespace headrace::python
