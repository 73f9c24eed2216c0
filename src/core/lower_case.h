#pragma once

#include <string>

namespace headrace::inline core {

/// Converts only ASCII letters, whatever the locale.
inline std::string lower_case(std::string text) {
  for (char& letter : text) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return text;
}

}  // namespace headrace::inline core
