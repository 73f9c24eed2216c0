#include "image/codec/jpeg_huffman.h"

#include <algorithm>

namespace headrace::image {
namespace {

constexpr int kBlockCoefficients = 64;

// An AC symbol is a count of zeros, and the number of bits of the value that follows its code.
// Without a value it is either sixteen zeros or the end of the block.
int value_bits_of(uint8_t symbol) {
  return symbol & 15;
}

int coefficients_of(uint8_t symbol) {
  return (symbol >> 4) + 1;
}

bool is_end_of_block(uint8_t symbol) {
  return value_bits_of(symbol) == 0 && symbol != 0xF0;
}

}  // namespace

HuffmanSkipper::HuffmanSkipper(std::span<const uint8_t, 16> counts,
                               std::span<const uint8_t, 256> symbols) {
  size_t next = 0;
  uint16_t bits = 0;
  for (uint8_t length = 1; length <= 16; ++length, bits *= 2) {
    for (int i = 0; i < counts[length - 1]; ++i, ++bits) {
      const Code code{bits, length, symbols[next++]};
      if (code.symbol == 0) end_of_block_ = code;
      if (length > kIndexBits) {
        long_codes_[long_code_count_++] = code;
      } else {
        std::fill_n(&short_codes_[bits << (kIndexBits - length)], 1 << (kIndexBits - length), code);
      }
    }
  }
  for (uint32_t index = 0; index < runs_.size(); ++index) runs_[index] = run_at(index);
}

HuffmanSkipper::Code HuffmanSkipper::long_code_at(uint64_t window) const {
  for (const Code& code : std::span(long_codes_).first(long_code_count_)) {
    if (window >> (64 - code.length) == code.bits) return code;
  }
  return {};
}

HuffmanSkipper::Run HuffmanSkipper::run_at(uint32_t index) const {
  // With this limit, three runs can be looked up from one call of `peek_bits`.
  constexpr int kMaxValueBits = 10;
  Run run;
  while (run.bits < kIndexBits && !run.ends_block && run.coefficients < kBlockCoefficients) {
    const Code code = short_codes_[(index << run.bits) % short_codes_.size()];
    if (code.length == 0 || run.bits + code.length > kIndexBits) break;
    if (value_bits_of(code.symbol) > kMaxValueBits) break;
    run.bits += code.length + value_bits_of(code.symbol);
    run.ends_block = is_end_of_block(code.symbol);
    if (!run.ends_block) run.coefficients += coefficients_of(code.symbol);
  }
  // An empty run is made too long for any block, so that it is never taken.
  if (run.bits == 0) run.coefficients = kBlockCoefficients;
  return run;
}

int64_t HuffmanSkipper::skip_ac(const uint8_t* bytes, int64_t position) const {
  for (int done = 1; done < kBlockCoefficients;) {
    uint64_t window = peek_bits(bytes, position);
    int runs = 0;
    for (; runs < 3; ++runs) {
      const Run run = runs_[window >> (64 - kIndexBits)];
      // A full block has no end code, so the rest of this run may belong to the next block.
      if (done + run.coefficients >= kBlockCoefficients) break;
      position += run.bits;
      if (run.ends_block) return position;
      done += run.coefficients;
      window <<= run.bits;
    }
    if (runs == 3) continue;

    const Code code = code_at(peek_bits(bytes, position));
    if (code.length == 0) return position + kInvalid;
    position += code.length + value_bits_of(code.symbol);
    if (is_end_of_block(code.symbol)) break;
    done += coefficients_of(code.symbol);
  }
  return position;
}

}  // namespace headrace::image
