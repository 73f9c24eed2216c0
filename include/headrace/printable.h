#pragma once

#include <string>
#include <string_view>

namespace headrace {

/// Writes control characters and bytes that are not UTF-8 as \xNN, so that a name cannot
/// send escape sequences to the terminal or forge a line of output.
std::string printable(std::string_view text);

}  // namespace headrace
