#pragma once

#include <cstddef>
#include <string_view>

#include "headrace/schema.h"

namespace headrace {

/// The index of the field called `name`. Throws an ArgumentError that lists the names there are.
size_t field_index(const Schema& schema, std::string_view name);

}  // namespace headrace
