#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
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
    const std::string_view cell = text;
    ShortDecimal number{.negative = text.front() == '-'};
    text.remove_prefix(static_cast<size_t>(number.negative));
    if (text.size() > 15) return std::nullopt;
    const size_t whole = number.add_digits(text);
    if (whole == 0 || (whole > 1 && text.front() == '0')) return std::nullopt;
    if (whole == text.size()) return number;
    if (text[whole] != point) return std::nullopt;
    number.places = text.size() - whole - 1;
    if (number.places == 0) return std::nullopt;
    const bool valid = cell.size() >= 8 && number.places <= 8
                           ? number.add_last_digits(cell)
                           : number.add_digits(text.substr(whole + 1)) == number.places;
    return valid ? std::optional(number) : std::nullopt;
  }

  /// Adds the last `places` bytes of `cell` at once, from one word. Returns whether all are digits.
  [[gnu::always_inline]] bool add_last_digits(std::string_view cell) {
    static constexpr std::array<int64_t, 9> kScales = {
        1, 10, 100, 1000, 10'000, 100'000, 1'000'000, 10'000'000, 100'000'000};
    constexpr uint64_t kOnes = 0x0101010101010101;
    uint64_t word = 0;
    std::memcpy(&word, cell.data() + cell.size() - 8, sizeof word);
    word = (word ^ ('0' * kOnes)) & (~uint64_t{0} << (8 * (8 - places)));
    if (((word | (word + (6 * kOnes))) & (0xF0 * kOnes)) != 0) return false;
    // Each step joins neighbours: digits to pairs, pairs to fours, and fours to all eight.
    word = ((word * 10) + (word >> 8)) & 0x00FF00FF00FF00FF;
    word = ((word * 100) + (word >> 16)) & 0x0000FFFF0000FFFF;
    word = ((word * 10'000) + (word >> 32)) & 0xFFFFFFFF;
    digits = (digits * kScales[places]) + static_cast<int64_t>(word);
    return true;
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
