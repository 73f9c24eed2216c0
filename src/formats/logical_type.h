#pragma once

#include <set>
#include <string>
#include <string_view>

namespace headrace::formats {

/// What files declare of a column beyond its `Field`, so that a writer can declare it again. It has
/// a JSON object for each way in which they do, and has no part in any fingerprint or signature.
///
/// That of a column of arrays or texts may have "zone", "precision" and "scale",
/// "time_of_day", "ordered", "period", and for the field of a flattened struct "struct" and
/// "siblings". That of plain nested values is a tree of "list", "map" and "fields", whose leaves
/// have a "dtype" too. Either may have "range_index", which names an index that is in no column.
using LogicalTypes = std::set<std::string>;

inline constexpr std::string_view kPlainType = "{}";
inline constexpr std::string_view kUtcType = R"({"zone":"UTC"})";

}  // namespace headrace::formats
