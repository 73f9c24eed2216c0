#pragma once

#include <CLI/CLI.hpp>

#include <charconv>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>

namespace headrace::cli {

/// Reads "8000000" or "8e6". Nothing for a sign, a fraction or a number above `largest`.
inline std::optional<uint64_t> parse_whole_number(const std::string& text, uint64_t largest) {
  const char* const end = text.data() + text.size();
  uint64_t value = 0;
  uint8_t exponent = 0;
  std::from_chars_result read = std::from_chars(text.data(), end, value);
  if (read.ec == std::errc() && read.ptr != end && (*read.ptr == 'e' || *read.ptr == 'E')) {
    read = std::from_chars(read.ptr + 1, end, exponent);
  }
  if (read.ec != std::errc() || read.ptr != end || value > largest) return std::nullopt;
  for (; exponent > 0; --exponent, value *= 10) {
    if (value > largest / 10) return std::nullopt;
  }
  return value;
}

/// Rewrites what `parse_whole_number` reads as plain digits. CLI11 alone would take "010" as eight.
template <typename Integer>
std::string to_digits(const std::string& text) {
  constexpr auto kLargest = std::numeric_limits<Integer>::max();
  const std::optional<uint64_t> number = parse_whole_number(text, kLargest);
  if (!number) {
    throw CLI::ValidationError(text + " is not a whole number from 0 to " +
                               std::to_string(kLargest));
  }
  return std::to_string(*number);
}

template <typename Integer>
CLI::Option* add_whole_number(CLI::App& command, const std::string& name, Integer& value,
                              const std::string& help) {
  return command.add_option(name, value, help)->transform(to_digits<Integer>)->type_name("N");
}

template <typename Integer>
CLI::Option* add_whole_number(CLI::App& command, const std::string& name,
                              std::optional<Integer>& value, const std::string& help) {
  const auto set = [&value](const Integer& number) { value = number; };
  return command.add_option_function<Integer>(name, set, help)
      ->transform(to_digits<Integer>)
      ->type_name("N");
}

}  // namespace headrace::cli
