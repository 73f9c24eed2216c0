#pragma once

#include <optional>

#include "headrace/schema.h"

namespace headrace::formats {

/// The field for a column that is `one` in some files and `other` in the rest, or nothing if they
/// have no type in common. Only with 64-bit integers or times can a value fail to fit it.
std::optional<Field> promote(Field one, const Field& other);

}  // namespace headrace::formats
