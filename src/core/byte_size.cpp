#include "headrace/byte_size.h"

#include <array>
#include <cctype>
#include <charconv>
#include <cmath>

#include "core/fail.h"

namespace headrace {
namespace {

/// Returns the bytes in a unit such as "MiB", or zero for an unknown unit.
double unit_bytes(std::string_view unit) {
  std::string name;
  for (const unsigned char letter : unit) {
    if (std::isspace(letter) == 0) name += static_cast<char>(std::tolower(letter));
  }
  if (name.empty() || name == "b") return 1;
  const size_t index = std::string_view("kmgt").find(name.front());
  if (index == std::string_view::npos) return 0;
  const std::string rest = name.substr(1);
  const auto power = static_cast<double>(index + 1);
  if (rest == "b") return std::pow(1000, power);
  return rest.empty() || rest == "i" || rest == "ib" ? std::pow(1024, power) : 0;
}

}  // namespace

int64_t parse_bytes(std::string_view text) {
  const char* begin = text.data();
  const char* const end = begin + text.size();
  while (begin != end && *begin == ' ') ++begin;
  double number = 0;
  const auto [unit, error] = std::from_chars(begin, end, number);
  const double bytes = number * unit_bytes({unit, end});
  const bool zero = number == 0 && unit_bytes({unit, end}) != 0;
  if (error != std::errc() || !(zero || (bytes >= 1 && bytes < 0x1p62))) {
    fail<ArgumentError>("'{}' is not a size; write one such as '512MiB', '1.5GB' or '4096'", text);
  }
  return static_cast<int64_t>(bytes);
}

std::string format_bytes(int64_t bytes) {
  if (bytes < 1024) return fmt::format("{}B", bytes);
  constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB"};
  size_t unit = 0;
  double size = static_cast<double>(bytes) / 1024;
  for (; size >= 1024 && unit + 1 < kUnits.size(); ++unit) size /= 1024;
  return fmt::format("{}{}", std::ceil(size * 10) / 10, kUnits[unit]);
}

}  // namespace headrace
