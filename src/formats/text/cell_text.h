#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "formats/text/short_decimal.h"
#include "formats/values/column_builder.h"

// What the text of a cell looks like, and the value that it stands for.
namespace headrace::formats {

/// A set of these bits says what a column's values have looked like.
using Looks = uint32_t;

namespace looks {
inline constexpr Looks kNull = 1U << 0;
inline constexpr Looks kBool = 1U << 1;
inline constexpr Looks kNatural = 1U << 2;   ///< A whole number that both int64 and uint64 hold.
inline constexpr Looks kNegative = 1U << 3;  ///< One that only int64 holds.
inline constexpr Looks kLarge = 1U << 4;     ///< One that only uint64 holds.
inline constexpr Looks kHuge = 1U << 5;      ///< One that neither holds.
inline constexpr Looks kFraction = 1U << 6;
inline constexpr Looks kUnclearNumber = 1U << 7;  ///< A number only with another decimal mark.
inline constexpr Looks kDate = 1U << 8;
inline constexpr Looks kLocalTime = 1U << 9;
inline constexpr Looks kZonedTime = 1U << 10;
inline constexpr Looks kNanoseconds = 1U << 11;
inline constexpr Looks kText = 1U << 12;
inline constexpr Looks kList = 1U << 13;
inline constexpr Looks kObject = 1U << 14;
inline constexpr Looks kInexact = 1U << 15;  ///< A whole number that float64 might change.
inline constexpr Looks kFarTime = 1U << 16;  ///< A time that nanoseconds cannot count.

inline constexpr Looks kNumbers = kNatural | kNegative | kLarge | kHuge | kFraction | kInexact;
inline constexpr Looks kTimes = kDate | kLocalTime | kZonedTime | kNanoseconds | kFarTime;

/// Whether some values are of the sorts `allowed`, and all others are nulls.
constexpr bool only(Looks seen, Looks allowed) {
  return (seen & allowed) != 0 && (seen & ~(allowed | kNull)) == 0;
}
}  // namespace looks

constexpr Looks look_of_whole_number(int64_t value) {
  constexpr int64_t kMaxExact = int64_t{1} << 53;
  return (value < 0 ? looks::kNegative : looks::kNatural) |
         (value > kMaxExact || value < -kMaxExact ? looks::kInexact : 0);
}

inline std::string_view without_spaces(std::string_view text) {
  while (!text.empty() && (text.back() == ' ' || text.back() == '\t')) text.remove_suffix(1);
  while (!text.empty() && (text.front() == ' ' || text.front() == '\t')) text.remove_prefix(1);
  return text;
}

/// Returns the look of an ISO 8601 date or time, and else `kText`.
Looks look_of_time(std::string_view text);

/// Returns the narrowest type of bools, numbers or times that holds all values, if there is one.
std::optional<Field> scalar_type(Looks seen);

/// Reads cells. Spaces around a bool, a number or a time do not count.
class CellParser {
 public:
  /// With `decimal`, the other of '.' and ',' may group the digits of a number in threes.
  explicit CellParser(std::optional<char> decimal = std::nullopt) : decimal_(decimal) {}

  Looks look_of(std::string_view cell) {
    const auto number = ShortDecimal::parse(cell, decimal_.value_or('.'));
    if (!number) return look_of_word(without_spaces(cell));
    if (number->places > 0) return looks::kFraction;
    return number->negative ? looks::kNegative : looks::kNatural;
  }

  /// Adds a row to a column of bool, int64, uint64, float64, times, strings or bytes.
  void put(std::string_view cell, ColumnBuilder& column) {
    const Field& field = column.field();
    if (field.ragged()) {
      column.cells().append(cell_of(cell));
      column.end_row();
      return;
    }
    const auto number = ShortDecimal::parse(cell, decimal_.value_or('.'));
    if (number && field.dtype == DType::kFloat64) {
      column.put_number(number->value());
    } else if (number && number->places == 0 && field.dtype == DType::kInt64 &&
               field.time_type.empty()) {
      column.put_number(number->negative ? -number->digits : number->digits);
    } else if (!put_word(without_spaces(cell), column)) {
      put_misfit(cell, column);
    }
  }

 private:
  static void put_misfit(std::string_view cell, ColumnBuilder& column);
  Looks look_of_word(std::string_view text);
  bool put_word(std::string_view text, ColumnBuilder& column);

  /// Returns the number as C writes it. It is valid until the next call.
  std::optional<std::string_view> respelled(std::string_view text, char decimal);

  std::optional<char> decimal_;
  std::string spelling_;
};

/// These add a number to a column of bool, int64, uint64 or float64, or else say what would change.
void put_whole_number(int64_t value, ColumnBuilder& column);
void put_whole_number(uint64_t value, ColumnBuilder& column);
void put_fraction(double value, ColumnBuilder& column);

}  // namespace headrace::formats
