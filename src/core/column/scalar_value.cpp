#include "core/column/scalar_value.h"

#include <array>
#include <cstring>
#include <limits>

#include "core/column/convert.h"
#include "core/column/dtype_dispatch.h"
#include "core/fail.h"

namespace headrace::inline core {
namespace {

static_assert(std::numeric_limits<Exact>::digits >= 64);

[[noreturn]] void fail_unsuited(const Value& value, const Field& field, std::string_view use) {
  std::string_view remedy;
  if (field.time_type.starts_with("datetime")) {
    remedy =
        "; give a datetime.date, a datetime.datetime or a numpy.datetime64, such as "
        "datetime.date(2020, 6, 1)";
  } else if (!field.time_type.empty()) {
    remedy = "; give a datetime.timedelta or a numpy.timedelta64";
  }
  fail<ArgumentError>("{}: {} does not suit column '{}', which is {}{}", use, to_string(value),
                      field.name, field.type_name(), remedy);
}

}  // namespace

Exact load_exact(const std::byte* number, DType dtype) {
  return with_type(dtype, [&]<typename T>() {
    T value{};
    std::memcpy(&value, number, sizeof value);
    return static_cast<Exact>(value);
  });
}

int64_t nanoseconds_in(std::string_view time_type) {
  constexpr int64_t kSecond = 1'000'000'000;
  constexpr std::array<std::pair<std::string_view, int64_t>, 8> kUnits = {
      {{"[ns]", 1},
       {"[us]", 1000},
       {"[ms]", 1'000'000},
       {"[s]", kSecond},
       {"[m]", 60 * kSecond},
       {"[h]", 3600 * kSecond},
       {"[D]", 86400 * kSecond},
       {"[W]", 604800 * kSecond}}};
  for (const auto& [unit, nanoseconds] : kUnits) {
    if (time_type.ends_with(unit)) return nanoseconds;
  }
  fail<ArgumentError>("{} has no unit from ns to W; convert it to one", time_type);
}

bool same_sort_of_time(std::string_view one, std::string_view other) {
  return one.substr(0, one.find('[')) == other.substr(0, other.find('['));
}

std::string to_string(const Value& value) {
  return std::visit(
      []<typename T>(const T& held) -> std::string {
        if constexpr (std::is_same_v<T, std::monostate>) {
          return "None";
        } else if constexpr (std::is_same_v<T, Time>) {
          return fmt::format("{}({})", held.type, held.count);
        } else if constexpr (std::is_same_v<T, std::string>) {
          return fmt::format("'{}'", held);
        } else {
          return fmt::to_string(held);
        }
      },
      value);
}

Exact number_for(const Value& value, const Field& field, std::string_view use) {
  if (field.kind == Kind::kArray || field.kind == Kind::kList) {
    if (const auto* number = std::get_if<int64_t>(&value)) return static_cast<Exact>(*number);
    if (const auto* number = std::get_if<uint64_t>(&value)) return static_cast<Exact>(*number);
    if (const auto* number = std::get_if<double>(&value)) return *number;
    const auto* time = std::get_if<Time>(&value);
    if (time != nullptr && same_sort_of_time(time->type, field.time_type)) {
      const int64_t from = nanoseconds_in(time->type);
      const int64_t to = nanoseconds_in(field.time_type);
      const int64_t ratio = from >= to ? from / to : to / from;
      return from >= to ? static_cast<Exact>(time->count) * ratio
                        : static_cast<Exact>(time->count) / ratio;
    }
  }
  fail_unsuited(value, field, use);
}

const std::string& text_for(const Value& value, const Field& field, std::string_view use) {
  const auto* text = std::get_if<std::string>(&value);
  if (text == nullptr) fail_unsuited(value, field, use);
  return *text;
}

std::vector<std::byte> stored_number(const Value& value, const Field& field, std::string_view use) {
  const Exact number = number_for(value, field, use);
  std::vector<std::byte> stored(size_of(field.dtype));
  const auto store = [&](auto wide, DType from) {
    return !convert(reinterpret_cast<const std::byte*>(&wide), from, stored.data(), field.dtype, 1);
  };
  bool fits = false;
  if (field.dtype >= DType::kFloat16) {
    fits = store(static_cast<double>(number), DType::kFloat64);
  } else if (number >= -0x1p63L && number < 0x1p64L) {
    fits = (number < 0 ? store(static_cast<int64_t>(number), DType::kInt64)
                       : store(static_cast<uint64_t>(number), DType::kUInt64)) &&
           load_exact(stored.data(), field.dtype) == number;
  }
  if (!fits) {
    fail<ArgumentError>("{}: column '{}' is {}, which cannot hold {}; cast it first", use,
                        field.name, field.type_name(), to_string(value));
  }
  return stored;
}

}  // namespace headrace::inline core
