#pragma once

#include <string>

namespace headrace {

/// Receives warnings, on any thread. The default prints them to standard error.
using WarningHandler = void (*)(const std::string& message);

/// Returns the handler that it replaces.
WarningHandler set_warning_handler(WarningHandler handler);

void warn(const std::string& message);

}  // namespace headrace
