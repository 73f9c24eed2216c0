#include "image/codec/jpeg_scan.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "core/vector_clones.h"

namespace headrace::image {
namespace {

/// How `jpeg_entropy_decoder` starts in libjpeg's private header, which not every build installs.
struct EntropyDecoderHead {
  void (*start_pass)(j_decompress_ptr);
  boolean (*decode_mcu)(j_decompress_ptr, JBLOCKROW*);
};

/// That was checked in libjpeg-turbo 2 and 3. With any other library, its own decoder runs.
#if defined(LIBJPEG_TURBO_VERSION_NUMBER) && LIBJPEG_TURBO_VERSION_NUMBER >= 2000000 && \
    LIBJPEG_TURBO_VERSION_NUMBER < 4000000
constexpr bool kKnownLibjpeg = true;
#else
constexpr bool kKnownLibjpeg = false;
#endif

/// A smaller scan is decoded in less time than making the tables could win back.
constexpr size_t kMinScanBytes = 4096;

/// A coefficient takes 31 bits at most, and the window is filled ahead.
constexpr size_t kMaxUnitBytes = (D_MAX_BLOCKS_IN_MCU * DCTSIZE2 * 4) + 16;

constexpr uint8_t kMarkerByte = 0xFF;
constexpr uint32_t kLastCoefficient = DCTSIZE2 - 1;

/// The place in a block of each coefficient in zigzag order. As in libjpeg, those past the last
/// take its place.
constexpr auto kZigzag = [] {
  std::array<uint8_t, DCTSIZE2 + HuffmanTable::kEndOfBlock> places{};
  places.fill(kLastCoefficient);
  size_t next = 0;
  for (int diagonal = 0; diagonal < (2 * DCTSIZE) - 1; ++diagonal) {
    for (int i = 0; i <= diagonal; ++i) {
      const int row = diagonal % 2 == 0 ? diagonal - i : i;
      const int column = diagonal - row;
      if (row < DCTSIZE && column < DCTSIZE) places[next++] = (row * DCTSIZE) + column;
    }
  }
  return places;
}();

/// Reads codes from a copy of a `Place`, which the compiler can keep in registers. The time that a
/// code takes is that of a lookup and two shifts, so the window is filled beside those.
class CodeReader {
 public:
  explicit CodeReader(const JpegScan::Place& place)
      : next_(place.next), window_(place.window), count_(place.count) {
    refill();
  }

  void leave(JpegScan::Place& place) const {
    place.next = next_;
    place.window = window_;
    place.count = count_;
  }

  [[nodiscard]] bool met_unknown_code() const { return unknown_; }

  /// An unknown code ends the block.
  [[gnu::always_inline]] HuffmanTable::Code look_up(const HuffmanTable& table) {
    HuffmanTable::Code code = table.short_code(window_);
    refill();
    if (code.bits == 0) [[unlikely]] {
      code = table.long_code(window_);
      unknown_ |= code.bits == 0;
      if (code.bits == 0) code = {.advance = HuffmanTable::kEndOfBlock, .drop = 63};
    }
    return code;
  }

  /// A value that starts with a zero bit is negative, and its bits are inverted.
  [[gnu::always_inline]] uint32_t take_value(HuffmanTable::Code code) {
    const uint64_t bits = window_ << code.length;
    const auto negative = static_cast<uint64_t>(static_cast<int64_t>(~bits) >> 63);
    const uint64_t magnitude = ((bits ^ negative) >> 1) >> code.drop;
    drop(code.bits);
    return static_cast<uint32_t>((magnitude ^ negative) - negative);
  }

  /// The end of a block and a run of zeros write a zero where there is one already.
  [[gnu::always_inline]] void read_ac(const HuffmanTable& table, JCOEF* block) {
    uint32_t index = 0;
    do {
      const HuffmanTable::Code code = look_up(table);
      index += code.advance;
      block[kZigzag[index]] = static_cast<JCOEF>(take_value(code));
    } while (index < kLastCoefficient);
  }

  [[gnu::always_inline]] void skip_ac(const HuffmanTable& table) {
    uint32_t index = 0;
    while (true) {
      const HuffmanTable::Run run = table.run(window_);
      const uint32_t after = index + (run >> HuffmanTable::kRunCountShift);
      // A full block has no end code, so the rest of this run may belong to the next block.
      if (run == 0 || after >= kLastCoefficient) break;
      refill();
      drop(run & HuffmanTable::kRunBitsMask);
      if ((run & HuffmanTable::kRunEndsBlock) != 0) return;
      index = after;
    }
    do {
      const HuffmanTable::Code code = look_up(table);
      index += code.advance;
      drop(code.bits);
    } while (index < kLastCoefficient);
  }

 private:
  /// Brings the window to at least 56 bits. Any code and its value then leave enough for a lookup.
  [[gnu::always_inline]] void refill() {
    uint64_t word = 0;
    std::memcpy(&word, next_, sizeof word);
    window_ |= __builtin_bswap64(word) >> count_;
    next_ += (count_ ^ 63) >> 3;
    count_ |= 56;
  }

  [[gnu::always_inline]] void drop(uint64_t bits) {
    window_ <<= bits;
    count_ -= bits;
  }

  const uint8_t* next_;
  uint64_t window_;
  uint64_t count_;
  bool unknown_ = false;
};

/// Returns false if it meets an unknown code. Every DC coefficient is worked out, as each is stored
/// as a difference from the one before.
HEADRACE_VECTOR_CLONES bool read_blocks(std::span<const JpegScan::Block> blocks,
                                        JpegScan::Place& place, JBLOCKROW* out) {
  CodeReader reader(place);
  for (const JpegScan::Block& block : blocks) {
    const uint32_t dc = place.last_dc[block.component] +=
        reader.take_value(reader.look_up(*block.dc));
    JCOEF* const coefficients = out != nullptr ? **out++ : nullptr;
    if (coefficients != nullptr) coefficients[0] = static_cast<JCOEF>(dc);
    if (coefficients != nullptr && block.shows_ac) {
      reader.read_ac(*block.ac, coefficients);
    } else {
      reader.skip_ac(*block.ac);
    }
  }
  reader.leave(place);
  return !reader.met_unknown_code();
}

/// Copies the data before the next marker without its stuffed zeros, and takes it off `scan`.
/// Returns the end of the copy.
uint8_t* unstuff(std::span<const uint8_t>& scan, uint8_t* out) {
  while (!scan.empty()) {
    const auto* found =
        static_cast<const uint8_t*>(std::memchr(scan.data(), kMarkerByte, scan.size()));
    const size_t plain = found != nullptr ? found - scan.data() : scan.size();
    out = std::copy_n(scan.data(), plain, out);
    scan = scan.subspan(plain);
    if (scan.size() < 2 || scan[1] != 0) break;
    *out++ = kMarkerByte;
    scan = scan.subspan(2);
  }
  return out;
}

}  // namespace

void JpegScan::take_over(jpeg_decompress_struct& info, int left,
                         boolean (*read_unit)(j_decompress_ptr, JBLOCKROW*)) {
  gave_up_ = false;
  rest_ = {info.src->next_input_byte, info.src->bytes_in_buffer};
  const bool baseline = info.progressive_mode == 0 && info.arith_code == 0 && info.Ss == 0 &&
                        info.Se == kLastCoefficient && info.data_precision == 8;
  // A file of several scans has been read by now, and may have ended in tables that nothing
  // checked.
  if (!kKnownLibjpeg || !baseline || jpeg_has_multiple_scans(&info) != 0 ||
      rest_.size() < kMinScanBytes)
    return;
  // libjpeg has checked the tables of the one scan. Its counts start with an unused one for the
  // length 0.
  const auto made = [](HuffmanTable& table, const JHUFF_TBL& stored, bool ac) {
    table.set(std::span(stored.bits).last<16>(), stored.huffval, ac);
    return &table;
  };
  block_count_ = info.blocks_in_MCU;
  for (size_t i = 0; i < block_count_; ++i) {
    const jpeg_component_info& component = *info.cur_comp_info[info.MCU_membership[i]];
    const int dc = component.dc_tbl_no;
    const int ac = component.ac_tbl_no;
    blocks_[i] = {made(dc_tables_[dc], *info.dc_huff_tbl_ptrs[dc], /*ac=*/false),
                  made(ac_tables_[ac], *info.ac_huff_tbl_ptrs[ac], /*ac=*/true),
                  info.MCU_membership[i], component.MCU_sample_width > component.MCU_width};
  }
  const int block_side = static_cast<int>(DCTSIZE * info.scale_num / info.scale_denom);
  const int unit_width = block_side * (info.comps_in_scan > 1 ? info.max_h_samp_factor : 1);
  units_per_row_ = static_cast<int>(info.MCUs_per_row);
  first_seen_ = left / unit_width;
  end_seen_ = (left + static_cast<int>(info.output_width) + unit_width - 1) / unit_width;
  interval_ =
      info.restart_interval != 0 ? info.restart_interval : std::numeric_limits<int64_t>::max();
  intervals_ = units_left_ = column_ = 0;
  data_ = memory_.take(rest_.size() + kMaxUnitBytes);
  reinterpret_cast<EntropyDecoderHead*>(info.entropy)->decode_mcu = read_unit;
}

bool JpegScan::start_interval() {
  if (intervals_ > 0) {
    if (rest_[1] != JPEG_RST0 + ((intervals_ - 1) % 8)) return false;
    rest_ = rest_.subspan(2);
  }
  ++intervals_;
  units_left_ = interval_;
  data_end_ = unstuff(rest_, data_);
  place_ = {data_};
  // Whether a file without a marker here is truncated is left to libjpeg.
  return rest_.size() >= 2 && rest_[1] != kMarkerByte;
}

void JpegScan::read(JBLOCKROW* blocks) {
  gave_up_ = gave_up_ || (units_left_ == 0 && !start_interval());
  if (gave_up_) return;
  const bool seen = column_ >= first_seen_ && column_ < end_seen_;
  const bool known =
      read_blocks(std::span(blocks_).first(block_count_), place_, seen ? blocks : nullptr);
  gave_up_ = !known || 8 * (place_.next - data_end_) > static_cast<int64_t>(place_.count);
  --units_left_;
  if (++column_ == units_per_row_) column_ = 0;
}

}  // namespace headrace::image
