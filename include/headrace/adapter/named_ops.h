#pragma once

#include <string_view>

#include "headrace/dataset.h"

// Calls any reader or verb by the name of its struct, such as "ReadParquet" or "FillNull", so that
// another language needs no binding for each. `arguments` is a CBOR map from the names of the
// struct's members to their values. A member that it lacks keeps its default.
namespace headrace {

Dataset call_reader(std::string_view name, std::string_view arguments);
Dataset call_verb(const Dataset& dataset, std::string_view name, std::string_view arguments);

/// Calls `mix`, with the arguments "keys" and "options".
Dataset call_mix(const std::vector<Dataset>& datasets, std::string_view arguments);

}  // namespace headrace
