#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/schema.h"

namespace headrace::inline core {

/// Returns the index of the field called `name`. If there is none, it throws an ArgumentError that
/// lists the existing names.
size_t field_index(const Schema& schema, std::string_view name);

/// Returns the field called `name` or, if there is none, all fields of the struct called `name`.
std::vector<size_t> fields_named(const Schema& schema, std::string_view name);

/// Returns the fields that a reader's `columns` option selects, or all fields if it is unset.
/// Throws ArgumentError if a field is named twice.
std::vector<size_t> chosen_fields(const Schema& schema,
                                  const std::optional<std::vector<std::string>>& names);

}  // namespace headrace::inline core
