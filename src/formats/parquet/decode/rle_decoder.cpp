#include "formats/parquet/decode/rle_decoder.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <utility>

namespace headrace::formats {
namespace {

constexpr int64_t kGroup = 8;  // Packed values come in groups, each `width` bytes long.
constexpr unsigned kMaxBitWidth = 32;

struct Run {
  int64_t values;
  bool packed;
};

/// Reads a run's header off the front of `bytes`.
std::optional<Run> read_run(std::span<const uint8_t>& bytes) {
  int64_t header = 0;
  for (size_t i = 0; i < std::min<size_t>(bytes.size(), 5); ++i) {
    header |= int64_t{bytes[i] & 0x7f} << (7 * i);
    if (bytes[i] >= 0x80) continue;
    bytes = bytes.subspan(i + 1);
    const bool packed = (header & 1) != 0;
    if (header < 2) return std::nullopt;
    return Run{(header >> 1) * (packed ? kGroup : 1), packed};
  }
  return std::nullopt;
}

/// Reads up to eight bytes as a little-endian number.
uint64_t number_at(std::span<const uint8_t> bytes) {
  uint64_t number = 0;
  std::memcpy(&number, bytes.data(), std::min(bytes.size(), sizeof number));
  return number;
}

/// With the width known, each index is a load, a shift and a mask. Reads up to eight bytes past
/// the last group.
template <typename Word, typename Stored, unsigned Width>
bool look_up_groups(const uint8_t* in, int64_t groups, std::span<const Stored> dictionary,
                    Word* out) {
  const Stored* const words = dictionary.data();
  const uint64_t size = dictionary.size();
  for (; groups > 0; --groups, in += Width, out += kGroup) {
#pragma GCC unroll 8
    for (unsigned i = 0; i < kGroup; ++i) {
      uint64_t bits = 0;
      std::memcpy(&bits, in + (i * Width / 8), sizeof bits);
      const uint64_t index = (bits >> (i * Width % 8)) & ((uint64_t{1} << Width) - 1);
      if (index >= size) [[unlikely]]
        return false;
      out[i] = words[index];
    }
  }
  return true;
}

template <typename Word, typename Stored>
constexpr auto kLookUps = []<unsigned... Widths>(std::integer_sequence<unsigned, Widths...>) {
  return std::array{&look_up_groups<Word, Stored, Widths>...};
}(std::make_integer_sequence<unsigned, kMaxBitWidth + 1>());

}  // namespace

bool all_defined(std::span<const uint8_t> levels, int64_t count) {
  while (count > 0) {
    const auto run = read_run(levels);
    if (!run) return false;
    const int64_t bytes = run->packed ? run->values / kGroup : 1;
    if (bytes > std::ssize(levels) || (!run->packed && levels[0] != 1)) return false;
    for (int64_t i = 0; run->packed && i < std::min(run->values, count); ++i) {
      if (((levels[i / 8] >> (i % 8)) & 1) == 0) return false;
    }
    levels = levels.subspan(bytes);
    count -= run->values;
  }
  return true;
}

template <typename Word, typename Stored>
DictionaryDecoder<Word, Stored>::DictionaryDecoder(std::span<const uint8_t> page,
                                                   std::span<const Stored> dictionary)
    : dictionary_(dictionary) {
  if (page.empty() || page[0] > kMaxBitWidth) return;
  width_ = page[0];
  rest_ = page.subspan(1);
}

template <typename Word, typename Stored>
bool DictionaryDecoder<Word, Stored>::start_run() {
  const auto run = read_run(rest_);
  if (!run) return false;
  run_left_ = run->values;
  packed_ = run->packed;
  if (packed_) {
    packed_bytes_ = rest_;
    packed_done_ = 0;
    // Some writers leave out the padding of the last group.
    rest_ = rest_.subspan(std::min<size_t>(run->values / kGroup * width_, rest_.size()));
    return true;
  }
  const size_t bytes = (width_ + 7) / 8;
  if (bytes > rest_.size()) return false;
  const uint64_t index = number_at(rest_.first(bytes));
  rest_ = rest_.subspan(bytes);
  if (index >= dictionary_.size()) return false;
  repeated_ = dictionary_[index];
  return true;
}

template <typename Word, typename Stored>
int64_t DictionaryDecoder<Word, Stored>::read_groups(std::span<Word> out) {
  if (packed_done_ % kGroup != 0) return 0;
  const int64_t offset = packed_done_ / kGroup * width_;
  const int64_t safe_bytes = std::ssize(packed_bytes_) - offset - int64_t{sizeof(uint64_t)};
  if (safe_bytes < 0) return 0;
  int64_t groups = std::ssize(out) / kGroup;
  if (groups * width_ > safe_bytes) groups = safe_bytes / width_;
  const bool valid = kLookUps<Word, Stored>[width_](packed_bytes_.data() + offset, groups,
                                                    dictionary_, out.data());
  return valid ? groups * kGroup : -1;
}

template <typename Word, typename Stored>
int64_t DictionaryDecoder<Word, Stored>::read_one(Word& out) {
  const int64_t bit = packed_done_ * width_;
  if (bit + width_ > 8 * std::ssize(packed_bytes_)) return -1;
  const uint64_t index =
      (number_at(packed_bytes_.subspan(bit / 8)) >> (bit % 8)) & ((uint64_t{1} << width_) - 1);
  if (index >= dictionary_.size()) return -1;
  out = dictionary_[index];
  return 1;
}

template <typename Word, typename Stored>
bool DictionaryDecoder<Word, Stored>::read(std::span<Word> out) {
  while (!out.empty()) {
    if (run_left_ == 0 && !start_run()) return false;
    int64_t count = std::min(run_left_, std::ssize(out));
    if (packed_) {
      count = read_groups(out.first(count));
      if (count == 0) count = read_one(out[0]);
      if (count < 0) return false;
      packed_done_ += count;
    } else {
      std::fill_n(out.begin(), count, repeated_);
    }
    run_left_ -= count;
    out = out.subspan(count);
  }
  return true;
}

template class DictionaryDecoder<uint32_t>;
template class DictionaryDecoder<uint64_t>;
template class DictionaryDecoder<uint64_t, uint32_t>;

}  // namespace headrace::formats
