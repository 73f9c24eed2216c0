#pragma once

#include <cstdlib>
#include <initializer_list>
#include <optional>
#include <string>

namespace headrace::inline core {

/// Returns an environment variable, or nothing if it is unset or empty.
inline std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

/// Returns `given`, or if that is empty, the first of the variables that is set.
inline std::string given_or_environment(std::string given,
                                        std::initializer_list<const char*> variables) {
  for (const char* variable : variables) {
    if (given.empty()) given = environment(variable).value_or("");
  }
  return given;
}

}  // namespace headrace::inline core
