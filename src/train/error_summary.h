#pragma once

#include <string>
#include <string_view>

namespace headrace::train {

/// A cause's first line and, if it has a traceback, the last.
inline std::string summarize_error(std::string_view cause) {
  while (cause.ends_with('\n')) cause.remove_suffix(1);
  std::string brief(cause.substr(0, cause.find('\n')));
  if (brief.size() < cause.size()) brief.append(" ").append(cause.substr(cause.rfind('\n') + 1));
  return brief;
}

}  // namespace headrace::train
