#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <string_view>

namespace headrace::formats {

/// A number such as "-12.5", with at most 15 digits and no leading zero. Most cells are one, and
/// reading it here takes a fraction of the time of `std::from_chars`.
struct ShortDecimal {
  int64_t digits = 0;
  size_t places = 0;  ///< The digits after the point.
  bool negative = false;

  /// Both operands are exact, so the quotient is rounded as `std::from_chars` would round.
  [[nodiscard]] double value() const {
    static constexpr std::array kPowers = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                           1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
    const double size = static_cast<double>(digits) / kPowers[places];
    return std::bit_cast<double>(std::bit_cast<uint64_t>(size) |
                                 (static_cast<uint64_t>(negative) << 63));
  }

  [[gnu::always_inline]] static std::optional<ShortDecimal> parse(std::string_view text,
                                                                  char point) {
    if (text.empty()) return std::nullopt;
    ShortDecimal number{.negative = text.front() == '-'};
    text.remove_prefix(static_cast<size_t>(number.negative));
    if (text.size() > 15) return std::nullopt;
    const size_t whole = number.add_digits(text);
    if (whole == 0 || (whole > 1 && text.front() == '0')) return std::nullopt;
    if (whole == text.size()) return number;
    if (text[whole] != point) return std::nullopt;
    number.places = number.add_digits(text.substr(whole + 1));
    if (number.places == 0 || whole + 1 + number.places != text.size()) return std::nullopt;
    return number;
  }

  /// Returns how many digits `text` starts with.
  size_t add_digits(std::string_view text) {
    size_t at = 0;
    for (; at < text.size(); ++at) {
      const auto digit = static_cast<uint8_t>(text[at] - '0');
      if (digit > 9) break;
      digits = (10 * digits) + digit;
    }
    return at;
  }
};

}  // namespace headrace::formats
