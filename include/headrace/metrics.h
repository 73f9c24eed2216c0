#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>

#include "headrace/fields.h"

namespace headrace {

/// A value that is no plain number or text, such as a list. `text` is well-formed JSON.
struct JsonText {
  std::string text;

  bool operator==(const JsonText&) const = default;
};
HEADRACE_FIELDS(JsonText, text)

using Metric = std::variant<int64_t, double, std::string, JsonText>;
using Metrics = std::map<std::string, Metric>;

}  // namespace headrace
