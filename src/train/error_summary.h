#pragma once

#include <string>
#include <string_view>

namespace headrace::train {

/// Returns an error's first line and, if it has a traceback, the last line too.
inline std::string summarize_error(std::string_view cause) {
  while (cause.ends_with('\n')) cause.remove_suffix(1);
  std::string summary(cause.substr(0, cause.find('\n')));
  if (summary.size() < cause.size())
    summary.append(" ").append(cause.substr(cause.rfind('\n') + 1));
  return summary;
}

}  // namespace headrace::train
