#pragma once

#include "formats/source.h"
#include "headrace/value.h"

namespace headrace::formats {

/// The rows that pass `filters`. It reads their columns now, and keeps a bit for each row.
SourcePtr filtered_source(SourcePtr origin, const Filters& filters);

}  // namespace headrace::formats
