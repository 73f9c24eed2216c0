#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/schema.h"

namespace headrace::inline core {

/// The index of the field called `name`. Throws an ArgumentError that lists the names there are.
size_t field_index(const Schema& schema, std::string_view name);

/// That field or, if there is none, the fields of the struct called `name`.
std::vector<size_t> fields_named(const Schema& schema, std::string_view name);

/// The fields that a reader's `columns` names, or all. Throws ArgumentError for one named twice.
std::vector<size_t> chosen_fields(const Schema& schema,
                                  const std::optional<std::vector<std::string>>& names);

}  // namespace headrace::inline core
