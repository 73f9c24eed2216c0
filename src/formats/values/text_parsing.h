#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace headrace::formats {

bool is_utf8(std::string_view text);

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
