#pragma once

#include <vector>

#include "core/arithmetic.h"
#include "dataset/plan.h"

namespace headrace::predict {

/// Cuts the ids into tasks, by the data alone. A task has at most a tenth of the rows. A dataset
/// without rows has one empty task.
std::vector<Range> cut_tasks(const Plan& plan);

}  // namespace headrace::predict
