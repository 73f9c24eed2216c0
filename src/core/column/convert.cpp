#include "core/column/convert.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <type_traits>
#include <utility>

#include "core/column/dtype_dispatch.h"
#include "core/vector_clones.h"

namespace headrace::inline core {
namespace {

template <typename T>
constexpr bool kInteger = std::is_integral_v<T> && !std::is_same_v<T, bool>;

/// The smallest magnitude that rounds to infinity in `T`.
template <typename T>
constexpr double kFloatLimit = 0x1.ffffffp127;
template <>
constexpr double kFloatLimit<Half> = 65520.0;
template <>
constexpr double kFloatLimit<BFloat16> = 0x1.feffffp127;

template <typename To, typename From>
[[gnu::always_inline]] inline bool fits(From value) {
  if constexpr (kInteger<To> && kInteger<From>) {
    return std::in_range<To>(value);
  } else if constexpr (kInteger<To> && !std::is_integral_v<From>) {
    constexpr auto kLow = static_cast<double>(std::numeric_limits<To>::min());
    constexpr double kPastHigh =
        2.0 * static_cast<double>(To{1} << (std::numeric_limits<To>::digits - 1));
    const auto wide = static_cast<double>(value);
    return (wide > kLow - 1 || wide == kLow) && wide < kPastHigh;
  } else if constexpr (std::is_same_v<To, Half> || std::is_same_v<To, BFloat16> ||
                       (std::is_same_v<To, float> && std::is_same_v<From, double>)) {
    // Infinities and NaNs carry over; a finite value must stay finite.
    const double size = __builtin_fabs(static_cast<double>(value));
    return !(size >= kFloatLimit<To>) || size == std::numeric_limits<double>::infinity();
  } else {
    return true;
  }
}

/// Returns whether every value fits. The check is a loop of its own so that both vectorise.
template <typename From, typename To>
HEADRACE_VECTOR_CLONES bool convert_all(const From* __restrict in, To* __restrict out,
                                        int64_t count) {
  int misfits = 0;
  if constexpr (std::is_same_v<From, double> && std::is_same_v<To, float>) {
    // A value that is too large becomes infinite, so finite results need no second look.
    for (int64_t i = 0; i < count; ++i) {
      out[i] = static_cast<float>(in[i]);
      misfits |= __builtin_fabsf(out[i]) > std::numeric_limits<float>::max() ? 1 : 0;
    }
    if (std::exchange(misfits, 0) == 0) return true;
  }
  for (int64_t i = 0; i < count; ++i) misfits |= fits<To>(in[i]) ? 0 : 1;
  if (misfits != 0) return false;
  using Number = std::conditional_t<std::is_same_v<From, BFloat16>, float, From>;
  // NOLINTNEXTLINE(bugprone-signed-char-misuse): int8 holds numbers, not characters.
  for (int64_t i = 0; i < count; ++i) out[i] = static_cast<To>(static_cast<Number>(in[i]));
  return true;
}

template <typename From, typename To>
std::optional<Overflow> convert_typed(const From* in, To* out, int64_t count) {
  if (convert_all(in, out, count)) return std::nullopt;
  int64_t index = 0;
  while (fits<To>(in[index])) ++index;
  using Printed = std::conditional_t<kInteger<From>, From, double>;
  return Overflow{index, fmt::to_string(static_cast<Printed>(in[index]))};
}

}  // namespace

std::optional<Overflow> convert(const std::byte* in, DType from, std::byte* out, DType to,
                                int64_t count) {
  if (from == to) {
    std::copy_n(in, count * size_of(to), out);
    return std::nullopt;
  }
  return with_type(from, [&]<typename From>() {
    return with_type(to, [&]<typename To>() {
      return convert_typed(reinterpret_cast<const From*>(in), reinterpret_cast<To*>(out), count);
    });
  });
}

}  // namespace headrace::inline core
