#pragma once

#include <cstdint>

#include "dataset/plan.h"
#include "headrace/batch.h"

namespace headrace::loader {

/// Fills a slice up to the step's longest with copies of its last row. A rank without rows gets
/// copies of the plan's first.
void even_out(Batch& batch, const Plan& plan, int64_t slices);

}  // namespace headrace::loader
