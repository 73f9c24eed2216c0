#pragma once

#include <string_view>

#include "core/limits.h"

namespace headrace::inline core {

/// To be asked before parsing: copying or comparing a JSON value recurses through all its levels.
inline bool nests_too_deep(std::string_view json, int most = kMaxNesting) {
  int64_t depth = 0;
  bool quoted = false;
  for (size_t i = 0; i < json.size() && depth <= most; ++i) {
    const char letter = json[i];
    if (letter == '"') quoted = !quoted;
    if (letter == '\\') ++i;
    if (quoted) continue;
    if (letter == '[' || letter == '{') ++depth;
    if (letter == ']' || letter == '}') --depth;
  }
  return depth > most;
}

}  // namespace headrace::inline core
