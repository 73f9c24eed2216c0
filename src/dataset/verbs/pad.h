#pragma once

#include "headrace/schema.h"

namespace headrace::dataset {

/// Throws an ArgumentError unless the field holds lists of numbers.
void require_paddable(const Field& field);

}  // namespace headrace::dataset
