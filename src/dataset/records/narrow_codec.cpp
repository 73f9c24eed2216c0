#include "dataset/records/narrow_codec.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>

#include "dataset/records/prefetch_record.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dataset/records/narrow_codec.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace headrace::dataset::HWY_NAMESPACE {
namespace {

#if HWY_TARGET == HWY_SCALAR

HWY_INLINE void widen_group(const NarrowCodec::Group& group, const uint8_t* in, float* out) {
  for (int lane = 0; lane < 4; ++lane) {
    uint32_t bits = 0;
    for (int byte = 0; byte < 4; ++byte) {
      const uint8_t place = group.to_wide[(4 * lane) + byte];
      if (place < 16) bits |= uint32_t{in[place]} << (8 * byte);
    }
    out[lane] = group.raw[lane] != 0 ? std::bit_cast<float>(bits) : static_cast<float>(bits);
  }
}

#else

namespace hn = hwy::HWY_NAMESPACE;

HWY_INLINE void widen_group(const NarrowCodec::Group& group, const uint8_t* in, float* out) {
  const hn::FixedTag<float, 4> floats;
  const hn::FixedTag<int32_t, 4> integers;
  const hn::FixedTag<uint8_t, 16> bytes;
  const auto order = hn::Load(bytes, group.to_wide.data());
  const auto raw = hn::MaskFromVec(hn::BitCast(floats, hn::Load(integers, group.raw.data())));
  const auto bits = hn::BitCast(integers, hn::TableLookupBytesOr0(hn::LoadU(bytes, in), order));
  hn::StoreU(hn::IfThenElse(raw, hn::BitCast(floats, bits), hn::ConvertTo(floats, bits)), floats,
             out);
}

#endif

void widen_rows(std::span<const NarrowCodec::Group> groups, int64_t row_bytes,
                const NarrowCodec::Rows& given, float* out) {
  const NarrowCodec::Rows rows = given;
  const int64_t values = groups.back().first_value + 4;
  std::array<uint8_t, 16> padded{};
  for (size_t row = 0; row < rows.records.size(); ++row, out += values) {
    if (row < rows.later.size()) prefetch_record(rows.later[row], rows.later_bytes);
    __builtin_prefetch(out + (16 * values), 1);
    const auto* in = reinterpret_cast<const uint8_t*>(rows.records[row]) + rows.offset;
    if (row_bytes < 16) in = static_cast<uint8_t*>(std::memcpy(padded.data(), in, row_bytes));
    for (const NarrowCodec::Group& group : groups) {
      widen_group(group, in + group.first_byte, out + group.first_value);
    }
  }
}

}  // namespace

}  // namespace headrace::dataset::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::dataset {

HWY_EXPORT(widen_rows);

NarrowCodec::NarrowCodec(std::vector<uint8_t> widths)
    : widths_(std::move(widths)),
      row_bytes_(std::accumulate(widths_.begin(), widths_.end(), int64_t{0})) {
  constexpr uint8_t kZeroByte = 0x80;
  for (int64_t start = 0; start < row_values(); start += 4) {
    Group& group = groups_.emplace_back();
    group.first_value = std::min(start, row_values() - 4);  // The last may overlap.
    const int64_t begin =
        std::accumulate(widths_.begin(), widths_.begin() + group.first_value, int64_t{0});
    group.first_byte = std::min(begin, std::max<int64_t>(row_bytes_ - 16, 0));
    group.to_wide.fill(kZeroByte);
    auto place = static_cast<uint8_t>(begin - group.first_byte);
    for (int lane = 0; lane < 4; ++lane) {
      const int width = widths_[group.first_value + lane];
      group.raw[lane] = width == 4 ? -1 : 0;
      for (int byte = 0; byte < width; ++byte) group.to_wide[(4 * lane) + byte] = place++;
    }
  }
}

void NarrowCodec::widen(const Rows& rows, float* out) const {
  HWY_DYNAMIC_DISPATCH(widen_rows)(groups_, row_bytes_, rows, out);
}

}  // namespace headrace::dataset
#endif
