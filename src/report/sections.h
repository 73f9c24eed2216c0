#pragma once

#include "report/summary.h"

namespace headrace::report {

/// What a page holds below its heading.
Html run_sections(const RunSummary& run, double seconds);
Html search_sections(const SearchSummary& search, double seconds);

}  // namespace headrace::report
