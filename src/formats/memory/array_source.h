#pragma once

#include <vector>

#include "formats/source.h"

namespace headrace::formats {

/// Arrays in memory, which are read in place. `values` holds the rows of each array field.
SourcePtr array_source(Schema schema, std::vector<Buffer> values);

}  // namespace headrace::formats
