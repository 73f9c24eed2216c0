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

/// Returns the nanoseconds in the unit of a type such as "datetime64[ms]". Throws ArgumentError for
/// an unknown unit.
int64_t nanoseconds_in(std::string_view time_type);

/// Whether both types are points in time, or both are durations.
bool same_sort_of_time(std::string_view one, std::string_view other);

/// Formats a value as a user would write it. Different values give different texts.
std::string to_string(const Value& value);

// The functions below convert `value` for `field`. If it does not suit the field, they throw an
// ArgumentError that starts with `use`, the name of the operation.

/// A time is converted to the field's unit.
Exact number_for(const Value& value, const Field& field, std::string_view use);
const std::string& text_for(const Value& value, const Field& field, std::string_view use);

/// Returns the bytes of one number in the field's dtype. A float is rounded; an integer must be
/// exact.
std::vector<std::byte> stored_number(const Value& value, const Field& field, std::string_view use);

}  // namespace headrace::inline core
