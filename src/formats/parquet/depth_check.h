#pragma once

#include "core/column/cells.h"

namespace headrace::formats {

/// Whether a footer's schema has over `kMaxNesting` levels. Arrow builds its tree by recursion,
/// without a limit, so this is asked first. Takes any bytes, and leaves other damage to Arrow.
bool schema_nests_too_deep(Cell footer);

}  // namespace headrace::formats
