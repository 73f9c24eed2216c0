#include "image/codec/jpeg_huffman.h"

#include <algorithm>

namespace headrace::image {

void HuffmanTable::set(std::span<const uint8_t, 16> counts, std::span<const uint8_t, 256> symbols,
                       bool ac) {
  if (ac == ac_ && std::ranges::equal(counts, counts_) && std::ranges::equal(symbols, symbols_))
    return;
  std::ranges::copy(counts, counts_.begin());
  std::ranges::copy(symbols, symbols_.begin());
  ac_ = ac;
  fill_codes();
  if (ac) fill_runs();
}

HuffmanTable::Code HuffmanTable::code_of(int length, uint8_t symbol) const {
  constexpr uint8_t kSixteenZeros = 0xF0;
  const int value_bits = symbol & 15;
  const bool ends_block = value_bits == 0 && symbol != kSixteenZeros;
  return {static_cast<uint8_t>(length + value_bits), static_cast<uint8_t>(length),
          static_cast<uint8_t>(ends_block ? kEndOfBlock : (symbol >> 4) + 1),
          static_cast<uint8_t>(63 - value_bits)};
}

// Codes count upwards from zero, and the shorter ones come first. So each takes the next entries of
// a table.
void HuffmanTable::fill_codes() {
  Code* out = codes_.data();
  const uint8_t* symbol = symbols_.data();
  for (int length = 1; length <= kCodeBits; ++length) {
    for (int i = 0; i < counts_[length - 1]; ++i)
      out = std::fill_n(out, 1 << (kCodeBits - length), code_of(length, *symbol++));
  }
  std::fill(out, codes_.data() + codes_.size(), Code{});
}

// A run is one coefficient, and then the run that the remaining bits of its index stand for.
void HuffmanTable::fill_runs() {
  for (int width = 1; width <= kRunBits; ++width) {
    Run* out = &runs_[size_t{1} << width];
    Run* const end = out + (1 << width);
    const uint8_t* symbol = symbols_.data();
    for (int length = 1; length <= width; ++length) {
      for (int i = 0; i < counts_[length - 1]; ++i) {
        const Code code = code_of(length, *symbol++);
        const bool last = code.advance == kEndOfBlock;
        const auto own =
            static_cast<Run>(code.bits + (last ? kRunEndsBlock : code.advance << kRunCountShift));
        const int entries = 1 << (width - length);
        if (last || code.bits >= width) {
          std::fill_n(out, entries, own);
        } else {
          const int rests = 1 << (width - code.bits);
          for (int k = 0; k < entries; ++k) out[k] = own + runs_[rests + (k & (rests - 1))];
        }
        out += entries;
      }
    }
    std::fill(out, end, 0);
  }
}

HuffmanTable::Code HuffmanTable::long_code(uint64_t window) const {
  uint64_t first = 0;
  size_t shorter = 0;
  for (int length = 1; length <= 16; ++length) {
    const uint64_t place = (window >> (64 - length)) - first;
    const uint8_t count = counts_[length - 1];
    if (place < count) return code_of(length, symbols_[shorter + place]);
    first = 2 * (first + count);
    shorter += count;
  }
  return {};
}

}  // namespace headrace::image
