#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "headrace/fields.h"

namespace headrace {

/// A point in time or a duration.
struct Time {
  int64_t count = 0;
  std::string type;  ///< As `Field::time_type`.

  auto operator<=>(const Time&) const = default;
};
HEADRACE_FIELDS(Time, count, type)

/// A constant in a plan. The empty one is a null, and text stands for bytes too.
using Value = std::variant<std::monostate, int64_t, uint64_t, double, std::string, Time>;

/// A test of each row, such as {"year", ">=", {2024}}.
struct Condition {
  std::string column;
  std::string comparison;     ///< "==" (or "="), "!=", "<", "<=", ">", ">=", "in" or "not in".
  std::vector<Value> values;  ///< One, but for "in" and "not in".
};
HEADRACE_FIELDS(Condition, column, comparison, values)

/// Keeps the rows that pass all conditions of any one inner list. None keeps all rows.
using Filters = std::vector<std::vector<Condition>>;

}  // namespace headrace
