#pragma once

#include <cstdint>
#include <vector>

#include "dataset/plan.h"

namespace headrace::dataset {

/// Returns the length of each row's lists, which must be equal in all of the plan's columns. It
/// reads the rows only if the source does not know their lengths. A bad row is a DataError.
std::vector<uint32_t> document_lengths(const Plan& plan);

}  // namespace headrace::dataset
