#pragma once

#include "core/column/cells.h"

namespace headrace::formats {

/// Whether a footer's schema has over `kMaxNesting` levels. Arrow builds its tree by recursion
/// without a limit, so call this first. It accepts any bytes, and leaves other damage for Arrow to
/// find.
bool schema_nests_too_deep(Cell footer);

}  // namespace headrace::formats
