#include "formats/text/cell_text.h"

#include <arrow/util/value_parsing.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include "core/column/scalar_value.h"

namespace headrace::formats {
namespace {

constexpr auto kNullWords = std::to_array<std::string_view>(
    {"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "None", "NaT", "\\N"});
constexpr auto kTrueWords = std::to_array<std::string_view>({"true", "True", "TRUE"});
constexpr auto kFalseWords = std::to_array<std::string_view>({"false", "False", "FALSE"});
constexpr auto kFloatWords = std::to_array<std::string_view>(
    {"nan", "NaN", "NAN", "inf", "Inf", "INF", "infinity", "Infinity"});

bool is_one_of(std::string_view text, std::span<const std::string_view> words) {
  return std::ranges::find(words, text) != words.end();
}

bool is_digit(char letter) {
  return letter >= '0' && letter <= '9';
}

size_t skip_digits(std::string_view text, size_t at) {
  while (at < text.size() && is_digit(text[at])) ++at;
  return at;
}

size_t sign_bytes(std::string_view text) {
  return text.starts_with('-') || text.starts_with('+') ? 1 : 0;
}

template <typename T>
bool parse_all(std::string_view text, T& value) {
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  return error == std::errc() && stop == end;
}

Looks look_of_digits(std::string_view text) {
  if (text.starts_with('+') && text.size() > 8) return looks::kText;  // It is a phone number.
  int64_t small = 0;
  uint64_t large = 0;
  if (text.size() <= 15) return text.starts_with('-') ? looks::kNegative : looks::kNatural;
  if (parse_all(text, small)) return look_of_whole_number(small);
  return looks::kInexact | (parse_all(text, large) ? looks::kLarge : looks::kHuge);
}

/// Returns `kText` unless C would write a number so. Leading zeros make a code, not a number.
Looks look_of_number(std::string_view text) {
  const size_t first = sign_bytes(text);
  size_t at = skip_digits(text, first);
  size_t digits = at - first;
  if (digits > 1 && text[first] == '0') return looks::kText;
  if (at == text.size()) return digits > 0 ? look_of_digits(text) : looks::kText;
  if (text[at] == '.') {
    const size_t point = std::exchange(at, skip_digits(text, at + 1));
    digits += at - point - 1;
  }
  bool far = text.size() > 200;  // Whether it might be out of the range of float64.
  if (at + 1 < text.size() && (text[at] == 'e' || text[at] == 'E')) {
    const size_t exponent = at + 1 + sign_bytes(text.substr(at + 1));
    at = skip_digits(text, exponent);
    if (at == exponent || at > exponent + 3) return looks::kText;
    far = far || at > exponent + 2;
  }
  double value = 0;
  if (far && !parse_all(text.substr(first), value)) return looks::kText;
  return digits > 0 && at == text.size() ? looks::kFraction : looks::kText;
}

/// Leaves the column alone, and returns false, if `text` is no number.
bool put_number_text(std::string_view text, ColumnBuilder& column) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  int64_t small = 0;
  uint64_t large = 0;
  double fraction = 0;
  const bool may_be_whole = column.field().dtype != DType::kFloat64;
  if (may_be_whole && parse_all(text, small)) {
    put_whole_number(small, column);
  } else if (may_be_whole && parse_all(text, large)) {
    put_whole_number(large, column);
  } else if (parse_all(text, fraction)) {
    put_fraction(fraction, column);
  } else {
    return false;
  }
  return true;
}

bool parse_time(std::string_view text, arrow::TimeUnit::type unit, int64_t& count,
                bool* zoned = nullptr) {
  return arrow::internal::ParseTimestampISO8601(text.data(), text.size(), unit, &count, zoned);
}

bool put_time_text(std::string_view text, ColumnBuilder& column) {
  const int64_t unit_nanoseconds = nanoseconds_in(column.field().time_type);
  const int64_t step = std::max<int64_t>(unit_nanoseconds / 1000, 1);
  const auto unit = unit_nanoseconds == 1 ? arrow::TimeUnit::NANO : arrow::TimeUnit::MICRO;
  int64_t count = 0;
  if (!parse_time(text, unit, count) || count % step != 0) return false;
  column.put_number(count / step);
  return true;
}

void put_changed(const auto& value, ColumnBuilder& column) {
  column.put_gap(fmt::format("{} would change as {}; give the column another type with types=",
                             value, column.field().type_name()));
}

template <typename T>
void put_exactly(T value, ColumnBuilder& column) {
  const DType dtype = column.field().dtype;
  if ((dtype == DType::kInt64 && std::in_range<int64_t>(value)) ||
      (dtype == DType::kUInt64 && std::in_range<uint64_t>(value))) {
    column.put_number(value);
  } else if (dtype == DType::kFloat64) {
    column.put_number(static_cast<double>(value));
  } else if (dtype == DType::kBool && (value == 0 || value == 1)) {
    column.put_number(value == 1);
  } else {
    put_changed(value, column);
  }
}

}  // namespace

void put_whole_number(int64_t value, ColumnBuilder& column) {
  put_exactly(value, column);
}

void put_whole_number(uint64_t value, ColumnBuilder& column) {
  put_exactly(value, column);
}

void put_fraction(double value, ColumnBuilder& column) {
  if (column.field().dtype == DType::kFloat64) {
    column.put_number(value);
  } else if (std::isnan(value)) {
    column.put_gap("");
  } else if (std::abs(value) < 0x1p53 && value == std::trunc(value)) {
    put_exactly(static_cast<int64_t>(value), column);
  } else {
    put_changed(value, column);
  }
}

Looks look_of_time(std::string_view text) {
  int64_t count = 0;
  bool zoned = false;
  if (text.size() < 10 || text[4] != '-') return looks::kText;
  const bool coarse = parse_time(text, arrow::TimeUnit::MICRO, count, &zoned);
  if (!coarse && !parse_time(text, arrow::TimeUnit::NANO, count, &zoned)) return looks::kText;
  const std::string_view year = text.substr(0, 4);
  const Looks far = coarse && (year < "1678" || year > "2261") ? looks::kFarTime : 0;
  if (text.size() == 10) return looks::kDate | far;
  return (zoned ? looks::kZonedTime : looks::kLocalTime) | (coarse ? far : looks::kNanoseconds);
}

std::optional<Field> scalar_type(Looks seen) {
  using looks::kBool, looks::kNatural, looks::kNegative, looks::kLarge, looks::kInexact,
      looks::kFraction;
  using looks::kDate, looks::kTimes, looks::kZonedTime, looks::kNanoseconds, looks::kFarTime,
      looks::only;
  if (only(seen, kNatural | kNegative | kFraction) && (seen & kFraction) != 0)
    return Field{.dtype = DType::kFloat64};
  if (only(seen, kBool)) return Field{.dtype = DType::kBool};
  if (only(seen, kNatural | kNegative | kInexact)) return Field{.dtype = DType::kInt64};
  if (only(seen, kNatural | kLarge | kInexact)) return Field{.dtype = DType::kUInt64};
  if ((seen & kNanoseconds) != 0 && (seen & kFarTime) != 0) return std::nullopt;
  if (only(seen, kDate | kFarTime)) return parse_type("datetime64[D]");
  // A time without a zone cannot be put in order with one that has a zone.
  if (only(seen, kTimes & ~kZonedTime) || only(seen, kZonedTime | kNanoseconds | kFarTime))
    return parse_type((seen & kNanoseconds) != 0 ? "datetime64[ns]" : "datetime64[us]");
  return std::nullopt;
}

std::optional<std::string_view> CellParser::respelled(std::string_view text, char decimal) {
  const char group = decimal == '.' ? ',' : '.';
  size_t at = skip_digits(text, sign_bytes(text));
  spelling_ = text.substr(0, at);
  const size_t leading = at - sign_bytes(text);
  for (; at < text.size() && text[at] == group; at += 4) {
    if (leading == 0 || leading > 3 || skip_digits(text, at + 1) != at + 4) return std::nullopt;
    spelling_ += text.substr(at + 1, 3);
  }
  if (at < text.size() && text[at] == decimal) {
    spelling_ += '.';
    ++at;
  }
  spelling_ += text.substr(at);
  return spelling_;
}

Looks CellParser::look_of_word(std::string_view text) {
  const auto look_with = [&](char decimal) {
    const auto number = respelled(text, decimal);
    return number ? look_of_number(*number) : looks::kText;
  };
  const Looks look = decimal_ ? look_with(*decimal_) : look_of_number(text);
  if (look != looks::kText) return look;
  if (is_one_of(text, kNullWords)) return looks::kNull;
  if (is_one_of(text, kTrueWords) || is_one_of(text, kFalseWords)) return looks::kBool;
  if (is_one_of(text.substr(sign_bytes(text)), kFloatWords)) return looks::kFraction;
  if (const Looks time = look_of_time(text); time != looks::kText) return time;
  return look_with('.') != looks::kText || look_with(',') != looks::kText ? looks::kUnclearNumber
                                                                          : looks::kText;
}

void CellParser::put_misfit(std::string_view cell, ColumnBuilder& column) {
  column.put_gap(
      fmt::format("'{}' is no {}", printable(cell.substr(0, 40)), column.field().type_name()));
}

bool CellParser::put_word(std::string_view text, ColumnBuilder& column) {
  if (!column.field().time_type.empty()) {
    if (put_time_text(text, column)) return true;
  } else if (const auto number = decimal_ ? respelled(text, *decimal_) : text;
             number && put_number_text(*number, column)) {
    return true;
  } else if (is_one_of(text, kTrueWords) || is_one_of(text, kFalseWords)) {
    put_whole_number(int64_t{is_one_of(text, kTrueWords) ? 1 : 0}, column);
    return true;
  }
  if (!is_one_of(text, kNullWords)) return false;
  column.put_gap("");
  return true;
}

}  // namespace headrace::formats
