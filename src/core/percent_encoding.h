#pragma once

#include <string>
#include <string_view>

namespace headrace::inline core {

/// Writes each byte as %XX, except letters, digits, "-._~" and the characters in `kept`.
std::string percent_encoded(std::string_view text, std::string_view kept = {});

/// A percent sign that starts no escape stays as it is, and so does a plus.
std::string percent_decoded(std::string_view text);

}  // namespace headrace::inline core
