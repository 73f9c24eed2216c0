#pragma once

#include <optional>

#include "headrace/schema.h"

namespace headrace::formats {

/// Returns the common field for a column that is `one` in some files and `other` in the rest, or
/// nothing if there is none. Every value fits the result, except perhaps 64-bit integers and times.
std::optional<Field> promote(Field one, const Field& other);

}  // namespace headrace::formats
