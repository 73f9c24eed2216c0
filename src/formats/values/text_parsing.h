#pragma once

#include <charconv>
#include <optional>
#include <string_view>

#include "core/column/cells.h"

namespace headrace::formats {

/// Arrow's check, which is quick for long texts.
bool is_utf8_by_arrow(std::string_view text);

/// Most cells of a table are a few ASCII characters, for which a call would cost most of the time.
inline bool is_utf8(std::string_view text) {
  const auto ascii_in_two = [text]<typename Word>(Word high_bits) {
    const auto* const bytes = reinterpret_cast<const std::byte*>(text.data());
    return ((load_unaligned<Word>(bytes) |
             load_unaligned<Word>(bytes + text.size() - sizeof(Word))) &
            high_bits) == 0;
  };
  if (text.size() > 16) return is_utf8_by_arrow(text);
  if (text.size() >= 8) return ascii_in_two(uint64_t{0x8080808080808080}) || is_utf8_by_arrow(text);
  if (text.size() >= 4) return ascii_in_two(uint32_t{0x80808080}) || is_utf8_by_arrow(text);
  return text.empty() || ((text.front() | text[text.size() / 2] | text.back()) & 0x80) == 0 ||
         is_utf8_by_arrow(text);
}

inline constexpr const char* kNotUtf8 = "it is not UTF-8";

/// Parses all of `text` as a number, ignoring white space around it.
template <typename T>
std::optional<T> parse_number(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return std::nullopt;
  const char* const end = text.data() + text.find_last_not_of(kSpace) + 1;
  T number{};
  const auto [stop, error] = std::from_chars(text.data() + first, end, number);
  return error == std::errc() && stop == end ? std::optional(number) : std::nullopt;
}

}  // namespace headrace::formats
