#pragma once

#include <map>
#include <string>
#include <string_view>

namespace headrace::fuzz {

/// Gives any bytes to a parser. It returns if they are taken, and throws `Error` if they are
/// refused. Anything else is a fault.
using Harness = void (*)(std::string_view input);

/// By the names of the folders under `inputs/`.
const std::map<std::string, Harness>& harnesses();

}  // namespace headrace::fuzz
