#pragma once

#include "core/arithmetic.h"
#include "dataset/plan.h"

namespace headrace::predict {

/// Returns a plan that reads a `cache()` only if it is built. Building one reads all rows, on every
/// machine, for rows that a prediction needs once.
Plan without_building_caches(Plan plan);

/// Returns a dataset of only these rows, to which a loader gives the ids that they have in `plan`.
Dataset rows_of_task(Plan plan, Range ids);

}  // namespace headrace::predict
