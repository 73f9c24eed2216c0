#pragma once

#include <array>
#include <cstdint>
#include <cstdio>
#include <span>

// This must come after <cstdio>, which it needs and does not include.
#include <jpeglib.h>

#include "image/codec/jpeg_huffman.h"
#include "image/kernel/scratch.h"

namespace headrace::image {

/// Reads the coefficients of a baseline JPEG file in place of libjpeg's Huffman decoder, which
/// takes most of a photo's time. It is quicker for each block, and passes over those that no
/// decoded pixel depends on without working out their values. libjpeg does all the rest, so the
/// pixels are its own.
///
/// A unit is the standard's minimum coded unit: the blocks of all components for one small square.
class JpegScan {
 public:
  /// Takes over if the file suits. Call it after `jpeg_start_decompress` and before any row is
  /// read. Only the columns from `left` on that `info.output_width` covers will be right.
  /// `read_unit` must call `read`.
  void take_over(jpeg_decompress_struct& info, int left,
                 boolean (*read_unit)(j_decompress_ptr, JBLOCKROW*));

  /// Fills the zeroed blocks of the next unit, or passes over it if there are none.
  void read(JBLOCKROW* blocks);

  /// Whether it met data that breaks the standard. It then gave zeros, and the file is to be read
  /// again by libjpeg alone, which has its own ways to recover.
  [[nodiscard]] bool gave_up() const { return gave_up_; }

  struct Block {
    const HuffmanTable* dc = nullptr;
    const HuffmanTable* ac = nullptr;
    int component = 0;
    bool shows_ac = true;  ///< Whether it is decoded to more than one sample.
  };

  /// Where reading stands, in data without stuffed zeros.
  struct Place {
    const uint8_t* next = nullptr;  ///< The first byte that is not counted in `count`.
    uint64_t window = 0;            ///< It has the next bits at its top.
    uint64_t count = 0;
    std::array<uint32_t, MAX_COMPS_IN_SCAN> last_dc{};
  };

 private:
  /// Starts on the data up to the next marker.
  bool start_interval();

  std::array<HuffmanTable, NUM_HUFF_TBLS> dc_tables_;
  std::array<HuffmanTable, NUM_HUFF_TBLS> ac_tables_;
  std::array<Block, D_MAX_BLOCKS_IN_MCU> blocks_;  ///< Those of one unit.
  size_t block_count_ = 0;
  int units_per_row_ = 0;
  int first_seen_ = 0;  ///< This and `end_seen_` are the columns of units that are decoded.
  int end_seen_ = 0;
  int64_t interval_ = 0;

  std::span<const uint8_t> rest_;  ///< Of the file, after the interval in hand.
  int64_t intervals_ = 0;
  int64_t units_left_ = 0;
  int column_ = 0;
  Scratch memory_;
  uint8_t* data_ = nullptr;
  const uint8_t* data_end_ = nullptr;
  Place place_;
  bool gave_up_ = false;
};

}  // namespace headrace::image
