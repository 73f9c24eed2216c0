#include "formats/parquet/decode/level_run.h"

#include <cstring>

namespace headrace::formats {
namespace {

constexpr uint64_t kEachByte = 0x0101010101010101;

/// The places of each byte's set bits, one to a byte of the word.
constexpr auto kPlacesOfBits = [] {
  std::array<uint64_t, 256> places{};
  for (unsigned bits = 0; bits < places.size(); ++bits) {
    for (int bit = 7; bit >= 0; --bit) {
      if ((bits >> bit & 1) != 0) places[bits] = places[bits] << 8 | bit;
    }
  }
  return places;
}();

/// Turns each byte of a word into one, unless it is zero.
uint64_t nonzero_bytes(uint64_t word) {
  constexpr uint64_t kLowBits = 0x7f * kEachByte;
  return ((((word & kLowBits) + kLowBits) | word) >> 7) & kEachByte;
}

}  // namespace

std::span<const uint8_t> RowFinder::in_strip(int64_t first) {
  const std::span levels =
      definitions_.subspan(first, std::min(kStripRows, std::ssize(definitions_) - first));
  const uint64_t value_levels = value_level_ * kEachByte;
  const uint64_t flip = present_ ? kEachByte : 0;
  size_t count = 0;
  size_t row = 0;
  for (; row + 8 <= levels.size(); row += 8) {
    const auto eight = load_unaligned<uint64_t>(std::as_bytes(levels).data() + row);
    const uint64_t found = nonzero_bytes(eight ^ value_levels) ^ flip;
    // The first product collects the bytes' low bits in the top byte, and the second sums them.
    const uint64_t places = kPlacesOfBits[(found * 0x0102040810204080) >> 56] + (row * kEachByte);
    std::memcpy(&rows_[count], &places, sizeof places);
    count += (found * kEachByte) >> 56;
  }
  for (; row < levels.size(); ++row) {
    if ((levels[row] == value_level_) == present_) rows_[count++] = row;
  }
  return std::span(rows_).first(count);
}

}  // namespace headrace::formats
