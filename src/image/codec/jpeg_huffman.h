#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace headrace::image {

/// The lookup tables for one Huffman table of a baseline JPEG file. They are indexed by the next
/// bits of the data. A code stands for a number of zeros and for the size of the value that
/// follows.
class HuffmanTable {
 public:
  static constexpr int kCodeBits = 11;
  static constexpr int kRunBits = 12;

  /// What the end of a block advances by, which takes any index past the last.
  static constexpr int kEndOfBlock = 64;

  struct alignas(4) Code {
    uint8_t bits = 0;     ///< Of the code and its value together. It is 0 if there is no such code.
    uint8_t length = 0;   ///< Of the code alone.
    uint8_t advance = 0;  ///< From the last coefficient's index to this one's.
    uint8_t drop = 0;     ///< 63 less the bits of the value.
  };

  /// A run is all the coefficients whose codes lie within one index. Its parts are added up in one
  /// number: its bits, whether it ends the block, and how many coefficients it has.
  using Run = uint16_t;
  static constexpr Run kRunBitsMask = 63;
  static constexpr Run kRunEndsBlock = 64;
  static constexpr int kRunCountShift = 7;

  /// Takes a valid table as a file has it: how many codes have 1 to 16 bits, and their symbols. It
  /// does nothing if that is the table that it has.
  void set(std::span<const uint8_t, 16> counts, std::span<const uint8_t, 256> symbols, bool ac);

  /// `window` has the next bits at its top.
  [[nodiscard]] Code short_code(uint64_t window) const {
    return codes_[window >> (64 - kCodeBits)];
  }
  [[nodiscard]] Code long_code(uint64_t window) const;

  /// It is 0 if the first code is longer than the index. Only an AC table has runs.
  [[nodiscard]] Run run(uint64_t window) const {
    return runs_[kRuns + (window >> (64 - kRunBits))];
  }

 private:
  static constexpr size_t kRuns = size_t{1} << kRunBits;

  [[nodiscard]] Code code_of(int length, uint8_t symbol) const;
  void fill_codes();
  void fill_runs();

  std::array<uint8_t, 16> counts_{};
  std::array<uint8_t, 256> symbols_{};
  bool ac_ = false;
  std::array<Code, size_t{1} << kCodeBits> codes_{};

  /// The runs for an index of w bits start at 2^w. The narrower ones serve to make the widest.
  std::array<Run, 2 * kRuns> runs_{};
};

}  // namespace headrace::image
