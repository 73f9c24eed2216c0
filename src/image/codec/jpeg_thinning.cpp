#include "image/codec/jpeg_thinning.h"

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <map>
#include <vector>

// This must come after <cstdio>, which it needs and does not include.
#include <jpeglib.h>

#include "image/codec/jpeg_huffman.h"

namespace headrace::image {
namespace {

/// A smaller scan is decoded in less time than thinning could win back after making its tables.
constexpr size_t kMinThinnedBytes = size_t{64} << 10;
constexpr uint8_t kMarkerStart = 0xFF;

/// Copies the data before the next marker without its stuffed zeros, and takes it off `scan`.
/// Returns the end of the copy.
uint8_t* unstuff_jpeg_data(std::span<const uint8_t>& scan, uint8_t* out) {
  while (!scan.empty()) {
    const auto* found = static_cast<const uint8_t*>(std::memchr(scan.data(), 0xFF, scan.size()));
    const size_t plain = found != nullptr ? found - scan.data() : scan.size();
    out = std::copy_n(scan.data(), plain, out);
    scan = scan.subspan(plain);
    if (scan.size() < 2 || scan[1] != 0) break;
    *out++ = kMarkerStart;
    scan = scan.subspan(2);
  }
  return out;
}

uint8_t* stuff_jpeg_data(std::span<const uint8_t> data, uint8_t* out) {
  while (!data.empty()) {
    const auto* found = static_cast<const uint8_t*>(std::memchr(data.data(), 0xFF, data.size()));
    const size_t count = found != nullptr ? found + 1 - data.data() : data.size();
    out = std::copy_n(data.data(), count, out);
    if (found != nullptr) *out++ = 0;
    data = data.subspan(count);
  }
  return out;
}

/// It may write to 8 bytes beyond the last bit.
class JpegBitWriter {
 public:
  explicit JpegBitWriter(uint8_t* out) : out_(out) {}

  /// Takes the highest `count` bits of `window`, from 1 to 56.
  void put(uint64_t window, int count) {
    pending_ |= (window & ~(UINT64_MAX >> count)) >> pending_count_;
    pending_count_ += count;
    const uint64_t bytes = __builtin_bswap64(pending_);
    std::memcpy(out_, &bytes, sizeof bytes);
    out_ += pending_count_ >> 3;
    pending_ <<= pending_count_ & ~7;
    pending_count_ &= 7;
  }

  void copy(const uint8_t* bytes, int64_t from, int64_t to) {
    constexpr int64_t kStep = 56;
    for (; from < to; from += kStep) {
      put(peek_bits(bytes, from), static_cast<int>(std::min(to - from, kStep)));
    }
  }

  /// Fills the last byte with ones, and returns the end.
  uint8_t* finish() {
    put(UINT64_MAX, 7);
    return out_;
  }

 private:
  uint8_t* out_;
  uint64_t pending_ = 0;
  int pending_count_ = 0;
};

/// A unit is the standard's minimum coded unit: the blocks of all components for one small square.
class ScanThinner {
 public:
  ScanThinner(const jpeg_decompress_struct& info, Region region)
      : info_(info), units_per_row_(static_cast<int>(info.MCUs_per_row)) {
    const int block_side = DCTSIZE / region.shrink;
    const bool interleaved = info.comps_in_scan > 1;
    const int height = block_side * (interleaved ? info.max_v_samp_factor : 1);
    const int width = block_side * (interleaved ? info.max_h_samp_factor : 1);
    // Upsampling reads chroma from the neighbouring units.
    const int top = std::max((region.rect.top / height) - 1, 0);
    const int left = std::max((region.rect.left / width) - 1, 0);
    const int bottom = std::min<int>((region.rect.bottom() / height) + 2, info.MCU_rows_in_scan);
    const int right = std::min((region.rect.right() / width) + 2, units_per_row_);
    seen_ = {top, left, {bottom - top, right - left}};
  }

  /// Blocks that are kept are read twice, so thinning pays only if they are the smaller part.
  [[nodiscard]] bool pays() const {
    int64_t kept = 0;
    for (int i = 0; i < info_.blocks_in_MCU; ++i) kept += shows_ac(i) ? area(seen_.size) : 0;
    return 2 * kept < units() * info_.blocks_in_MCU;
  }

  std::span<const uint8_t> thin(std::span<const uint8_t> scan) {
    if (!make_tables()) return {};
    // Thinning never adds bits, but stuffing may double the bytes.
    thread_local Scratch memory;
    const size_t room = scan.size() + HuffmanSkipper::kMaxBlockBytes;
    uint8_t* const plain = memory.take(4 * room);
    uint8_t* const thinned = plain + room;
    uint8_t* const result = thinned + room;

    uint8_t* out = result;
    const int64_t interval = info_.restart_interval != 0 ? info_.restart_interval : units();
    for (int64_t first = 0; first < units(); first += interval) {
      if (first > 0) {
        const uint8_t restart = JPEG_RST0 + (((first / interval) - 1) % 8);
        if (scan[1] != restart) return {};
        out = std::copy_n(scan.data(), 2, out);
        scan = scan.subspan(2);
      }
      uint8_t* const plain_end = unstuff_jpeg_data(scan, plain);
      // Whether a file without a marker here is truncated is left to libjpeg.
      if (scan.size() < 2 || scan[1] == kMarkerStart) return {};
      std::fill_n(plain_end, HuffmanSkipper::kMaxBlockBytes, 0);
      uint8_t* const end =
          thin_interval({plain, plain_end}, first, std::min(interval, units() - first), thinned);
      if (end == nullptr) return {};
      out = stuff_jpeg_data({thinned, end}, out);
    }
    *out++ = kMarkerStart;
    *out++ = JPEG_EOI;
    return {result, out};
  }

 private:
  struct Block {
    const HuffmanSkipper* dc;
    const HuffmanSkipper* ac;
    bool shows_ac;
  };

  /// The number of units up to the last row that libjpeg needs.
  [[nodiscard]] int64_t units() const { return int64_t{seen_.bottom()} * units_per_row_; }

  [[nodiscard]] const jpeg_component_info& component_of(int block) const {
    return *info_.cur_comp_info[info_.MCU_membership[block]];
  }

  /// Whether the block is decoded to more than one sample.
  [[nodiscard]] bool shows_ac(int block) const {
    return component_of(block).MCU_sample_width > component_of(block).MCU_width;
  }

  /// Returns false if a block cannot be ended early, for lack of a code.
  bool make_tables() {
    // libjpeg has checked the tables. Its counts start with an unused one for the length 0.
    const auto skipper = [&](const JHUFF_TBL* table) {
      return &skippers_.try_emplace(table, std::span(table->bits).last<16>(), table->huffval)
                  .first->second;
    };
    for (int i = 0; i < info_.blocks_in_MCU; ++i) {
      blocks_.push_back({skipper(info_.dc_huff_tbl_ptrs[component_of(i).dc_tbl_no]),
                         skipper(info_.ac_huff_tbl_ptrs[component_of(i).ac_tbl_no]), shows_ac(i)});
      if (blocks_.back().ac->end_of_block().length == 0) return false;
    }
    return true;
  }

  /// Thins `count` units from number `first` on. Returns the end of the output, or null if the data
  /// is damaged.
  uint8_t* thin_interval(std::span<const uint8_t> data, int64_t first, int64_t count,
                         uint8_t* out) const {
    JpegBitWriter writer(out);
    const int64_t end = 8 * std::ssize(data);
    int64_t copied = 0;
    int64_t position = 0;
    int64_t row = first / units_per_row_;
    int64_t column = first % units_per_row_;
    for (; count > 0; --count) {
      const bool seen = row >= seen_.top && column >= seen_.left && column < seen_.right();
      for (const Block& block : blocks_) {
        // Every DC coefficient stays, as each is stored as a difference from the one before.
        const int64_t ac_start = block.dc->skip_dc(data.data(), position);
        if (ac_start > end) return nullptr;
        position = block.ac->skip_ac(data.data(), ac_start);
        if (position > end) return nullptr;
        const HuffmanSkipper::Code stop = block.ac->end_of_block();
        if ((seen && block.shows_ac) || position - ac_start < stop.length) continue;
        writer.copy(data.data(), copied, ac_start);
        writer.put(uint64_t{stop.bits} << (64 - stop.length), stop.length);
        copied = position;
      }
      if (++column == units_per_row_) {
        column = 0;
        ++row;
      }
    }
    writer.copy(data.data(), copied, position);
    return writer.finish();
  }

  const jpeg_decompress_struct& info_;
  int units_per_row_;
  Rect seen_;  ///< The units that the region's pixels depend on.
  std::map<const JHUFF_TBL*, HuffmanSkipper> skippers_;
  std::vector<Block> blocks_;  ///< Those of one unit.
};

}  // namespace

std::span<const uint8_t> thin_jpeg_scan(const jpeg_decompress_struct& info, Region region) {
  const std::span scan(info.src->next_input_byte, info.src->bytes_in_buffer);
  if (scan.size() < kMinThinnedBytes || info.progressive_mode != 0 || info.arith_code != 0 ||
      info.comps_in_scan != info.num_components) {
    return {};
  }
  ScanThinner thinner(info, region);
  return thinner.pays() ? thinner.thin(scan) : std::span<const uint8_t>();
}

}  // namespace headrace::image
