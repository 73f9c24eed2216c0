#include "core/percent_encoding.h"

#include <charconv>
#include <cstdint>

namespace headrace::inline core {

std::string percent_encoded(std::string_view text, std::string_view kept) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  std::string encoded;
  encoded.reserve(text.size());
  for (const char letter : text) {
    const bool plain = (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
                       (letter >= '0' && letter <= '9') || letter == '-' || letter == '.' ||
                       letter == '_' || letter == '~';
    if (plain || kept.find(letter) != std::string_view::npos) {
      encoded += letter;
    } else {
      const auto code = static_cast<uint8_t>(letter);
      encoded += {'%', kDigits[code >> 4], kDigits[code & 15]};
    }
  }
  return encoded;
}

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    uint8_t code = 0;
    const char* const digits = text.data() + i + 1;
    const bool escape = text[i] == '%' && i + 2 < text.size() &&
                        std::from_chars(digits, digits + 2, code, 16).ptr == digits + 2;
    decoded += escape ? static_cast<char>(code) : text[i];
    if (escape) i += 2;
  }
  return decoded;
}

}  // namespace headrace::inline core
