#include "shuffle/narrow_codec.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "core/arithmetic.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "shuffle/narrow_codec.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace headrace::HWY_NAMESPACE {
namespace {

// Returns the number of rows done; the caller does the rest.
#if HWY_TARGET == HWY_SCALAR

int64_t widen_rows(const NarrowCodec::Rows& /*rows*/, const uint8_t* /*in*/, float* /*out*/) {
  return 0;
}

#else

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::FixedTag<float, 4> kFloats;
constexpr hn::FixedTag<int32_t, 4> kIntegers;
constexpr hn::FixedTag<uint8_t, 16> kBytes;

constexpr int64_t kStripRows = 32;

template <bool AnyRaw>
void widen_group(const NarrowCodec::Group& group, NarrowCodec::Rows rows, const uint8_t* in,
                 float* out) {
  const auto order = hn::Load(kBytes, group.to_wide.data());
  const auto raw = hn::Load(kIntegers, group.raw.data());
  in += group.first_byte;
  out += group.first_value;
#pragma GCC unroll 4
  for (int64_t row = 0; row < rows.count; ++row, in += rows.bytes, out += rows.values) {
    const auto bits = hn::BitCast(kIntegers, hn::TableLookupBytesOr0(hn::LoadU(kBytes, in), order));
    auto wide = hn::BitCast(kIntegers, hn::ConvertTo(kFloats, bits));
    if constexpr (AnyRaw) wide = hn::Or(hn::And(raw, bits), hn::AndNot(raw, wide));
    hn::StoreU(hn::BitCast(kFloats, wide), kFloats, out);
  }
}

/// A group at a time, so that its tables stay in registers, over strips that stay in the cache.
int64_t widen_rows(const NarrowCodec::Rows& rows, const uint8_t* in, float* out) {
  NarrowCodec::Rows strip = rows;
  for (int64_t first = 0; first < rows.count; first += kStripRows) {
    strip.count = std::min(kStripRows, rows.count - first);
    // Each group's pass asks for its share of a later strip, which would else wait for memory.
    const char* ahead = reinterpret_cast<const char*>(
        out + (std::min(first + (2 * kStripRows), rows.count) * rows.values));
    for (const NarrowCodec::Group& group : rows.groups) {
      for (int64_t line = 0; line < kStripRows * 16 / 64; ++line, ahead += 64)
        __builtin_prefetch(ahead, 1);
      const auto widen = group.any_raw ? widen_group<true> : widen_group<false>;
      widen(group, strip, in + (first * rows.bytes), out + (first * rows.values));
    }
  }
  return rows.count;
}

#endif

}  // namespace
}  // namespace headrace::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace {

HWY_EXPORT(widen_rows);

NarrowCodec::NarrowCodec(std::vector<uint8_t> widths)
    : widths_(std::move(widths)),
      row_bytes_(std::accumulate(widths_.begin(), widths_.end(), int64_t{0})) {
  constexpr uint8_t kZeroByte = 0x80;
  for (int64_t start = 0; start < std::ssize(widths_); start += 4) {
    Group& group = groups_.emplace_back();
    group.first_value = std::min(start, std::ssize(widths_) - 4);  // The last may overlap.
    group.first_byte =
        std::accumulate(widths_.begin(), widths_.begin() + group.first_value, int64_t{0});
    group.to_wide.fill(kZeroByte);
    uint8_t place = 0;
    for (int lane = 0; lane < 4; ++lane) {
      const int width = widths_[group.first_value + lane];
      group.raw[lane] = width == 4 ? -1 : 0;
      group.any_raw = group.any_raw || width == 4;
      for (int byte = 4 * lane; byte < (4 * lane) + width; ++byte, ++place) {
        group.to_wide[byte] = place;
      }
    }
  }
}

NarrowCodec::Rows NarrowCodec::roomy_rows(size_t values) const {
  const auto rows = static_cast<int64_t>(values / widths_.size());
  return {groups_, std::max<int64_t>(rows - divide_up(16, row_bytes_), 0), std::ssize(widths_),
          row_bytes_};
}

void NarrowCodec::widen(const uint8_t* in, std::span<float> values) const {
  const int64_t done =
      HWY_DYNAMIC_DISPATCH(widen_rows)(roomy_rows(values.size()), in, values.data());
  in += done * row_bytes_;
  for (auto value = values.begin() + (done * std::ssize(widths_)); value != values.end();) {
    for (const int width : widths_) {
      uint32_t bits = 0;
      for (int byte = 0; byte < width; ++byte) bits |= uint32_t{*in++} << (8 * byte);
      *value++ = width == 4 ? std::bit_cast<float>(bits) : static_cast<float>(bits);
    }
  }
}

}  // namespace headrace
#endif
