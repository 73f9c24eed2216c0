#include "formats/parquet/decode/value_converter.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/column/cells.h"
#include "core/column/convert.h"
#include "core/column/scalar_value.h"
#include "core/fail.h"
#include "formats/parquet/decode/value_decoder.h"

namespace headrace::formats {
namespace {

/// Reads a big-endian two's complement number of any length.
Exact unscaled_decimal(Cell bytes) {
  if (bytes.empty()) return 0;
  Exact number = static_cast<int8_t>(bytes.front());
  for (const std::byte next : bytes.subspan(1)) number = (number * 256) + static_cast<int>(next);
  return number;
}

}  // namespace

ValueConverter::ValueConverter(const ParquetColumn& column, const Field& target,
                               const std::string& path, BufferPool pool)
    : column_(column),
      path_(path),
      pool_(std::move(pool)),
      decimal_power_(column.decimal_scale > 0 ? std::pow(Exact{10}, column.decimal_scale) : 1),
      stored_(column.field),
      target_(target),
      widens_(stored_.dtype != target.dtype || stored_.time_type != target.time_type),
      as_stored_(!widens_ && column.decimal_scale < 0 &&
                 decoded_value_bytes(column.physical) == size_of(target.dtype)) {}

void ValueConverter::convert(const std::byte* values, int64_t count, std::byte* out) const {
  if (!widens_) {
    decode(values, count, out);
    return;
  }
  const Buffer numbers = pool_.allocate(count * size_of(stored_.dtype));
  decode(values, count, numbers.data());
  widen(numbers.data(), count, out);
}

void ValueConverter::decode(const std::byte* values, int64_t count, std::byte* out) const {
  const Physical physical = column_.physical;
  const int64_t width = size_of(stored_.dtype);
  const auto* const words = reinterpret_cast<const int32_t*>(values);
  if (column_.decimal_scale >= 0) {
    decode_decimals(values, count, out);
  } else if (physical == Physical::kInt96) {
    decode_int96(values, count, reinterpret_cast<int64_t*>(out));
  } else if (physical == Physical::kFixed) {
    for (const Cell half : std::span(reinterpret_cast<const Cell*>(values), count)) {
      out = std::ranges::copy(half.first(width), out).out;
    }
  } else if (decoded_value_bytes(physical) == width) {
    std::copy_n(values, count * width, out);
  } else if (width == 1) {
    std::copy_n(words, count, reinterpret_cast<uint8_t*>(out));
  } else if (width == 2) {
    std::copy_n(words, count, reinterpret_cast<uint16_t*>(out));
  } else {
    std::copy_n(words, count, reinterpret_cast<int64_t*>(out));
  }
}

void ValueConverter::decode_decimals(const std::byte* values, int64_t count, std::byte* out) const {
  const Physical physical = column_.physical;
  const bool words = physical == Physical::kInt32 || physical == Physical::kInt64;
  const DType dtype = physical == Physical::kInt32 ? DType::kInt32 : DType::kInt64;
  for (int64_t i = 0; i < count; ++i) {
    store_decimal(words ? load_exact(values + (i * size_of(dtype)), dtype)
                        : unscaled_decimal(reinterpret_cast<const Cell*>(values)[i]),
                  out + (8 * i));
  }
}

void ValueConverter::store_decimal(Exact unscaled, std::byte* out) const {
  if (column_.decimal_scale == 0) {
    if (unscaled < -0x1p63L || unscaled >= 0x1p63L) fail_misfit(fmt::format("{:.0f}", unscaled));
    *reinterpret_cast<int64_t*>(out) = static_cast<int64_t>(unscaled);
  } else if (std::abs(unscaled) <= 0x1p53L && column_.decimal_scale <= 22) {
    // Both are exact as doubles, so this rounds once.
    *reinterpret_cast<double*>(out) =
        static_cast<double>(unscaled) / static_cast<double>(decimal_power_);
  } else {
    *reinterpret_cast<double*>(out) = static_cast<double>(unscaled / decimal_power_);
  }
}

/// An INT96 holds the nanoseconds within a day, and then the Julian day.
void ValueConverter::decode_int96(const std::byte* values, int64_t count, int64_t* out) const {
  constexpr int64_t kDayOf1970 = 2'440'588;
  const int64_t unit = nanoseconds_in(stored_.time_type);
  const int64_t per_day = nanoseconds_in("[D]") / unit;
  for (int64_t i = 0; i < count; ++i, values += 12) {
    const int64_t day = load_unaligned<int32_t>(values + 8) - kDayOf1970;
    const __int128_t time = (__int128_t{day} * per_day) + (load_unaligned<int64_t>(values) / unit);
    out[i] = static_cast<int64_t>(time);
    // Spark's own sum wraps around for the last dates that it can hold, and wrapping undoes that.
    if (out[i] != time && unit == 1) fail_misfit(fmt::format("a time on day {} after 1970", day));
  }
}

void ValueConverter::widen(const std::byte* numbers, int64_t count, std::byte* out) const {
  if (!target_.time_type.empty()) {
    const int64_t ratio = nanoseconds_in(stored_.time_type) / nanoseconds_in(target_.time_type);
    const auto* const times = reinterpret_cast<const int64_t*>(numbers);
    for (int64_t i = 0; i < count; ++i) {
      if (__builtin_mul_overflow(times[i], ratio, reinterpret_cast<int64_t*>(out) + i)) {
        fail_misfit(to_string(Time{times[i], stored_.time_type}));
      }
    }
    return;
  }
  if (const auto overflow = headrace::convert(numbers, stored_.dtype, out, target_.dtype, count)) {
    fail_misfit(overflow->value);
  }
  if (size_of(stored_.dtype) < 8 || target_.dtype != DType::kFloat64) return;
  for (int64_t i = 0; i < count; ++i) {
    const Exact number = load_exact(numbers + (8 * i), stored_.dtype);
    if (number != reinterpret_cast<double*>(out)[i]) fail_misfit(fmt::format("{:.0f}", number));
  }
}

void ValueConverter::fail_misfit(const std::string& value) const {
  fail<DataError>("column '{}' holds {} in '{}', which {} cannot hold exactly; {}", target_.name,
                  value, path_, target_.type_name(),
                  widens_ ? "other files make that the column's type, so write them all with one"
                          : "write the column with another type");
}

}  // namespace headrace::formats
