#pragma once

#include <bit>
#include <cstdint>

// These round to 16-bit floats (to the nearest, ties to even) in arithmetic that compilers
// vectorise.
namespace headrace::inline core {

/// `value` must not be NaN.
constexpr uint16_t bfloat16_bits(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return static_cast<uint16_t>((bits + 0x7fff + ((bits >> 16) & 1)) >> 16);
}

/// `value` must lie within float16's range.
constexpr uint16_t float16_bits(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t size = bits & 0x7fffffff;
  // Adding 0.5 makes the hardware round a subnormal, and leaves the result in the low bits.
  const uint32_t subnormal =
      std::bit_cast<uint32_t>(std::bit_cast<float>(size) + 0.5F) - std::bit_cast<uint32_t>(0.5F);
  const uint32_t normal = (size - ((127 - 15) << 23) + 0xfff + ((size >> 13) & 1)) >> 13;
  const uint32_t small = size < std::bit_cast<uint32_t>(0x1p-14F) ? ~0U : 0;
  return static_cast<uint16_t>(((bits >> 16) & 0x8000) | (subnormal & small) | (normal & ~small));
}

/// As in PyTorch, a wider number is rounded to float32 first.
struct BFloat16 {
  BFloat16() = default;

  template <typename Number>
  explicit constexpr BFloat16(Number number) {
    const auto value = static_cast<float>(number);
    bits = __builtin_isnan(value) ? 0x7fc0 : bfloat16_bits(value);
  }

  constexpr operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }

  uint16_t bits;
};

}  // namespace headrace::inline core
