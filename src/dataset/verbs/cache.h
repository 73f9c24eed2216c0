#pragma once

#include "dataset/plan.h"

namespace headrace::dataset {

/// Makes the plan's columns those of a new source, which a loader keeps in a row store.
void add_cache(Plan& plan);

}  // namespace headrace::dataset
