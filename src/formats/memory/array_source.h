#pragma once

#include <vector>

#include "formats/source.h"

namespace headrace::formats {

/// Arrays in memory, which are read in place. `values` holds the rows of each array field.
SourcePtr array_source(Schema schema, std::vector<Buffer> values);

/// A hash of the arrays' bytes. Of a large array it reads only some, at even distances from the
/// first to the last. Stored cursors hold it, so it must never change.
std::string sampled_hash(const std::vector<Buffer>& values);

}  // namespace headrace::formats
