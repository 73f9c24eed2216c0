#pragma once

#include <vector>

#include "formats/source.h"

namespace headrace::formats {

/// The rows of `parts`, one part after another and in their own blocks. All have the same schema.
SourcePtr concat_source(std::vector<SourcePtr> parts);

/// Returns the parts, if `concat_source` has made `source`, and else none.
std::vector<SourcePtr> parts_of_concat(const Source& source);

}  // namespace headrace::formats
