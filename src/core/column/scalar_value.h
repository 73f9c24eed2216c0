#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/schema.h"
#include "headrace/value.h"

namespace headrace::inline core {

/// Holds every int64, uint64 and double exactly.
using Exact = long double;

Exact load_exact(const std::byte* number, DType dtype);

/// The length of a time type's unit. Throws ArgumentError if it has none that we know.
int64_t nanoseconds_in(std::string_view time_type);

/// Whether both are points in time, or both durations.
bool same_sort_of_time(std::string_view one, std::string_view other);

/// As a user would write it. Different values give different texts.
std::string to_string(const Value& value);

// These throw an ArgumentError, which names `use`, if `value` does not suit `field`.

/// In the field's unit, if it counts time.
Exact number_for(const Value& value, const Field& field, std::string_view use);
const std::string& text_for(const Value& value, const Field& field, std::string_view use);

/// One number in the field's dtype. Only floats are rounded.
std::vector<std::byte> stored_number(const Value& value, const Field& field, std::string_view use);

}  // namespace headrace::inline core
