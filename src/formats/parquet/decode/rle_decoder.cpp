#include "formats/parquet/decode/rle_decoder.h"

#include <algorithm>
#include <utility>

#include "core/arithmetic.h"
#include "formats/parquet/decode/bit_unpacking.h"

namespace headrace::formats {
namespace {

/// Reads up to eight bytes as a little-endian number.
uint64_t number_at(Cell bytes) {
  if (bytes.size() >= sizeof(uint64_t)) return load_unaligned<uint64_t>(bytes.data());
  uint64_t number = 0;
  std::ranges::copy(bytes, reinterpret_cast<std::byte*>(&number));
  return number;
}

}  // namespace

RleDecoder::RleDecoder(Cell bytes, unsigned width, uint32_t limit)
    : rest_(width <= kMaxBitWidth ? bytes : Cell()), width_(width), limit_(limit) {}

RleDecoder RleDecoder::levels(Cell bytes, unsigned width, uint32_t limit) {
  RleDecoder decoder(bytes, width, limit);
  decoder.whole_runs_ = true;
  return decoder;
}

RleDecoder RleDecoder::packed(Cell bytes, unsigned width, uint32_t limit, int64_t count) {
  RleDecoder decoder({}, width, limit);
  decoder.run_left_ = count;
  decoder.packed_ = true;
  decoder.packed_bytes_ = bytes;
  return decoder;
}

bool RleDecoder::start_run() {
  int64_t header = 0;
  for (int shift = 0, part = 0x80; part >= 0x80; shift += 7) {
    if (shift > 28) rest_ = {};
    if (rest_.empty()) return false;
    part = static_cast<int>(rest_.front());
    header |= int64_t{part & 0x7f} << shift;
    rest_ = rest_.subspan(1);
  }
  const int64_t count = header >> 1;
  packed_ = (header & 1) != 0;
  const size_t bytes = packed_ ? count * width_ : (width_ + 7) / 8;
  if (packed_) {
    packed_bytes_ = rest_;
    packed_done_ = 0;
  } else {
    repeated_ = static_cast<uint32_t>(number_at(rest_) & ((uint64_t{1} << (8 * bytes)) - 1));
  }
  const bool damaged = packed_
                           ? whole_runs_ && bytes > rest_.size() && bytes - rest_.size() >= width_
                           : bytes > rest_.size() || repeated_ >= limit_;
  if (count == 0 || damaged) {
    rest_ = {};
    return false;
  }
  // Some writers leave out the padding of the last group.
  rest_ = rest_.subspan(std::min(bytes, rest_.size()));
  run_left_ = packed_ ? count * kPackedGroup : count;
  return true;
}

template <typename T>
bool RleDecoder::read_packed(std::span<T> out) {
  const int64_t width = width_;
  int64_t index = std::exchange(packed_done_, packed_done_ + std::ssize(out));
  if (packed_done_ * width > 8 * std::ssize(packed_bytes_)) return false;
  uint32_t highest = 0;
  T* to = out.data();
  const auto one_by_one = [&, bytes = packed_bytes_](int64_t end) {
    for (; index < end; ++index) {
      const int64_t bit = index * width;
      const auto value = static_cast<uint32_t>((number_at(bytes.subspan(bit / 8)) >> (bit % 8)) &
                                               ((uint64_t{1} << width) - 1));
      highest = std::max(highest, value);
      *to++ = static_cast<T>(value);
    }
  };
  one_by_one(std::min(round_up(index, kPackedGroup), packed_done_));
  const int64_t offset = index / kPackedGroup * width;
  const int64_t safe_bytes = std::ssize(packed_bytes_) - offset - kUnpackSlackBytes;
  int64_t groups = safe_bytes < 0 ? 0 : (packed_done_ - index) / kPackedGroup;
  if (groups > 0 && groups * width > safe_bytes) groups = safe_bytes / width;
  if (groups > 0) {
    highest = std::max(highest, unpack_groups(packed_bytes_.data() + offset, width_, groups, to));
    index += groups * kPackedGroup;
    to += groups * kPackedGroup;
  }
  one_by_one(packed_done_);
  return highest < limit_;
}

template <typename T>
bool RleDecoder::read(std::span<T> out) {
  while (!out.empty()) {
    if (run_left_ == 0 && !start_run()) return false;
    const std::span<T> part = out.first(std::min(run_left_, std::ssize(out)));
    if (!packed_) {
      std::fill_n(part.data(), part.size(), static_cast<T>(repeated_));
    } else if (!read_packed(part)) {
      return false;
    }
    run_left_ -= std::ssize(part);
    out = out.subspan(part.size());
  }
  return true;
}

template bool RleDecoder::read(std::span<uint8_t>);
template bool RleDecoder::read(std::span<uint32_t>);

bool RleDecoder::skip_run_of(uint32_t value, int64_t count) {
  if (run_left_ == 0 && !start_run()) return false;
  if (packed_ || repeated_ != value || run_left_ < count) return false;
  run_left_ -= count;
  return true;
}

}  // namespace headrace::formats
