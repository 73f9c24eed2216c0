#pragma once

#include "dataset/plan.h"

namespace headrace::dataset {

/// Returns a bool column that says which rows of the plan pass `filters`.
NodePtr conditions_node(const Plan& plan, const Filters& filters);

}  // namespace headrace::dataset
