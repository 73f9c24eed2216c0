#pragma once

#include <string_view>

#include "core/limits.h"

namespace headrace::inline core {

/// Call this before parsing untrusted JSON. Copying or comparing a parsed value recurses through
/// all its levels, which could overflow the stack.
inline bool nests_too_deep(std::string_view json, int max_depth = kMaxNesting) {
  int64_t depth = 0;
  bool quoted = false;
  for (size_t i = 0; i < json.size() && depth <= max_depth; ++i) {
    const char letter = json[i];
    if (letter == '"') quoted = !quoted;
    if (letter == '\\') ++i;
    if (quoted) continue;
    if (letter == '[' || letter == '{') ++depth;
    if (letter == ']' || letter == '}') --depth;
  }
  return depth > max_depth;
}

}  // namespace headrace::inline core
