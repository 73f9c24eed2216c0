#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <span>

namespace headrace::image {

/// Returns the bits from number `position` on, of which the highest 57 are valid. It reads 8 bytes.
inline uint64_t peek_bits(const uint8_t* bytes, int64_t position) {
  uint64_t word = 0;
  std::memcpy(&word, bytes + (position >> 3), sizeof word);
  return __builtin_bswap64(word) << (position & 7);
}

/// Finds where the coefficients of a baseline JPEG block end, without working out their values.
/// Both functions take and return a position in bits, in data without stuffed zeros.
class HuffmanSkipper {
 public:
  /// Skipping a block reads no further than this beyond its start.
  static constexpr int kMaxBlockBytes = (64 * 4) + 8;
  /// What an unknown code adds to the position, which puts it beyond any data.
  static constexpr int64_t kInvalid = int64_t{1} << 60;

  struct Code {
    uint16_t bits = 0;
    uint8_t length = 0;  ///< 0 if there is no such code.
    uint8_t symbol = 0;
  };

  /// Takes a valid table as a file has it: how many codes have 1 to 16 bits, and their symbols.
  HuffmanSkipper(std::span<const uint8_t, 16> counts, std::span<const uint8_t, 256> symbols);

  [[nodiscard]] Code end_of_block() const { return end_of_block_; }

  [[nodiscard]] int64_t skip_dc(const uint8_t* bytes, int64_t position) const {
    const Code code = code_at(peek_bits(bytes, position));
    return position + (code.length == 0 ? kInvalid : code.length + code.symbol);
  }

  [[nodiscard]] int64_t skip_ac(const uint8_t* bytes, int64_t position) const;

 private:
  static constexpr int kIndexBits = 12;

  /// All the AC coefficients whose codes lie within one index.
  struct alignas(4) Run {
    uint8_t bits = 0;
    uint8_t coefficients = 0;
    bool ends_block = false;
  };

  [[nodiscard]] Code code_at(uint64_t window) const {
    const Code code = short_codes_[window >> (64 - kIndexBits)];
    return code.length != 0 ? code : long_code_at(window);
  }

  [[nodiscard]] Code long_code_at(uint64_t window) const;
  [[nodiscard]] Run run_at(uint32_t index) const;

  std::array<Code, 1 << kIndexBits> short_codes_{};
  std::array<Code, 256> long_codes_{};
  int long_code_count_ = 0;
  Code end_of_block_;
  std::array<Run, 1 << kIndexBits> runs_{};
};

}  // namespace headrace::image
