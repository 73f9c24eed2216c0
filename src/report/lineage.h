#pragma once

#include "report/summary.h"

namespace headrace::report {

/// Shows which trial went on from which under population-based training, and the trials and
/// settings that made the best one's weights. The result is empty if no trial has inherited.
Html lineage(const SearchSummary& search);

}  // namespace headrace::report
