#pragma once

#include <string>
#include <vector>

namespace headrace::formats {

/// Expands "{a,b}", "{000..123}" and "{0..10..2}" as a shell does. Other braces stay as they are.
/// Throws ArgumentError past a million names.
std::vector<std::string> expand_braces(const std::string& pattern);

/// Expands each pattern in turn.
std::vector<std::string> expand_all_braces(const std::vector<std::string>& patterns);

}  // namespace headrace::formats
