#include "formats/parquet/decode/bit_unpacking.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/column/cells.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "formats/parquet/decode/bit_unpacking.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace headrace::formats::HWY_NAMESPACE {
namespace {

uint32_t unpack_singly(const std::byte* in, unsigned width, int64_t groups, uint32_t* out) {
  const uint64_t mask = (uint64_t{1} << width) - 1;
  uint32_t highest = 0;
  for (int64_t i = 0, bit = 0; i < groups * kPackedGroup; ++i, bit += width) {
    out[i] = static_cast<uint32_t>((load_unaligned<uint64_t>(in + (bit / 8)) >> (bit % 8)) & mask);
    highest = std::max(highest, out[i]);
  }
  return highest;
}

#if HWY_TARGET == HWY_SCALAR

uint32_t unpack_words(const std::byte* in, unsigned width, int64_t groups, uint32_t* out) {
  return unpack_singly(in, width, groups, out);
}

#else

namespace hn = hwy::HWY_NAMESPACE;

/// A value of up to 25 bits lies within four bytes. One shuffle fetches those for four values.
uint32_t unpack_words(const std::byte* in, unsigned width, int64_t groups, uint32_t* out) {
  if (width > 25) return unpack_singly(in, width, groups, out);
  const hn::FixedTag<uint32_t, 4> words;
  const hn::FixedTag<uint8_t, 16> bytes;
  const auto low_bits = hn::Mul(hn::Iota(words, 0), hn::Set(words, width));
  const auto high_bits = hn::Add(low_bits, hn::Set(words, 4 * width % 8));
  const auto every_byte = hn::Set(words, 0x01010101);
  const auto in_order = hn::Set(words, 0x03020100);
  const auto low_order =
      hn::BitCast(bytes, hn::Add(hn::Mul(hn::ShiftRight<3>(low_bits), every_byte), in_order));
  const auto high_order =
      hn::BitCast(bytes, hn::Add(hn::Mul(hn::ShiftRight<3>(high_bits), every_byte), in_order));
  const auto low_shifts = hn::And(low_bits, hn::Set(words, 7));
  const auto high_shifts = hn::And(high_bits, hn::Set(words, 7));
  const auto mask = hn::Set(words, (uint32_t{1} << width) - 1);
  auto highest = hn::Zero(words);
  const auto* from = reinterpret_cast<const uint8_t*>(in);
  for (; groups > 0; --groups, from += width, out += kPackedGroup) {
    const auto low_bytes = hn::TableLookupBytes(hn::LoadU(bytes, from), low_order);
    const auto high_bytes = hn::TableLookupBytes(hn::LoadU(bytes, from + (width / 2)), high_order);
    const auto low = hn::And(hn::Shr(hn::BitCast(words, low_bytes), low_shifts), mask);
    const auto high = hn::And(hn::Shr(hn::BitCast(words, high_bytes), high_shifts), mask);
    hn::StoreU(low, words, out);
    hn::StoreU(high, words, out + 4);
    highest = hn::Max(highest, hn::Max(low, high));
  }
  return hn::GetLane(hn::MaxOfLanes(words, highest));
}

#endif

}  // namespace
}  // namespace headrace::formats::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::formats {

HWY_EXPORT(unpack_words);

uint32_t unpack_groups(const std::byte* in, unsigned width, int64_t groups, uint32_t* out) {
  return HWY_DYNAMIC_DISPATCH(unpack_words)(in, width, groups, out);
}

uint32_t unpack_groups(const std::byte* in, unsigned width, int64_t groups, uint8_t* out) {
  // Three steps spread a group over the halves, the quarters and then the bytes of one word.
  const uint64_t halves = (uint64_t{1} << (4 * width)) - 1;
  const uint64_t quarters = ((uint64_t{1} << (2 * width)) - 1) * 0x0000000100000001;
  const uint64_t eighths = ((uint64_t{1} << width) - 1) * 0x0001000100010001;
  for (int64_t group = 0; group < groups; ++group) {
    auto bits = load_unaligned<uint64_t>(in + (group * width));
    bits = (bits & halves) | (((bits >> (4 * width)) & halves) << 32);
    bits = (bits & quarters) | (((bits >> (2 * width)) & quarters) << 16);
    bits = (bits & eighths) | (((bits >> width) & eighths) << 8);
    std::memcpy(out + (group * kPackedGroup), &bits, sizeof bits);
  }
  uint8_t highest = 0;
  for (int64_t i = 0; i < groups * kPackedGroup; ++i) highest = std::max(highest, out[i]);
  return highest;
}

}  // namespace headrace::formats
#endif
