#pragma once

#include <string_view>

#include "headrace/schema.h"

namespace headrace::dataset {

/// Throws an ArgumentError unless the field holds lists of numbers.
void require_paddable(const Field& field);

/// Throws an ArgumentError if the field is padded to the longest, which `verb` would not see.
void require_unpadded(std::string_view verb, const Field& field);

}  // namespace headrace::dataset
