#include "dataset/records/narrow_packer.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "core/arithmetic.h"
#include "core/vector_clones.h"

namespace headrace::dataset {
namespace {

constexpr int64_t kMaxStripRows = 256;

/// Shifts each value and ORs it into its word. Returns the OR of all values.
HEADRACE_VECTOR_CLONES uint64_t add_whole(const uint64_t* __restrict in, int64_t count, int shift,
                                          uint64_t* __restrict words) {
  uint64_t seen = 0;
  const uint64_t left = std::max(shift, 0);
  const uint64_t right = std::max(-shift, 0);
  for (int64_t i = 0; i < count; ++i) {
    seen |= in[i];
    words[i] |= (in[i] << left) >> right;
  }
  return seen;
}

HEADRACE_VECTOR_CLONES void add_floats(const std::byte* __restrict in, int64_t stride,
                                       int64_t count, int shift, uint64_t* __restrict words) {
  const uint64_t left = std::max(shift, 0);
  const uint64_t right = std::max(-shift, 0);
  for (int64_t i = 0; i < count; ++i) {
    uint32_t bits = 0;
    std::memcpy(&bits, in + (i * stride), sizeof bits);
    words[i] |= (uint64_t{bits} << left) >> right;
  }
}

template <size_t Bytes>
void store_words(std::span<const uint64_t> words, std::byte* out, int64_t stride) {
#pragma GCC unroll 4
  for (const uint64_t word : words) std::memcpy(std::exchange(out, out + stride), &word, Bytes);
}

}  // namespace

NarrowPacker::NarrowPacker(std::vector<Input> inputs) : inputs_(std::move(inputs)) {
  for (const Input& input : inputs_) row_bytes_ += input.width * input.values;
  if (row_bytes_ < word_bytes_) word_bytes_ = 4;
  for (int64_t offset = 0; offset < row_bytes_; offset += word_bytes_) {
    words_.push_back({std::min(offset, row_bytes_ - word_bytes_)});  // The last may overlap.
  }
  int64_t start = 0;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    for (int64_t value = 0; value < inputs_[i].values; ++value, start += inputs_[i].width) {
      for (auto word = words_.begin() + (start / word_bytes_);
           word != words_.end() && word->offset < start + inputs_[i].width; ++word) {
        word->parts.push_back({i, value, static_cast<int>(8 * (start - word->offset))});
      }
    }
  }
}

std::optional<int64_t> NarrowPacker::pack(std::span<const std::byte* const> columns, int64_t rows,
                                          std::byte* out) const {
  const int64_t strip_rows = std::clamp<int64_t>(16 * kKiB / row_bytes_, 32, kMaxStripRows);
  alignas(64) std::array<uint64_t, kMaxStripRows> strip;
  for (int64_t first = 0; first < rows; first += strip_rows) {
    const auto words = std::span(strip).first(std::min(strip_rows, rows - first));
    for (const Word& word : words_) {
      std::ranges::fill(words, 0);
      for (const Part& part : word.parts) {
        const auto [width, values] = inputs_[part.input];
        const std::byte* const column = columns[part.input];
        if (width == 4) {
          add_floats(column + (4 * ((first * values) + part.value)), 4 * values, std::ssize(words),
                     part.shift, words.data());
          continue;
        }
        const uint64_t seen = add_whole(reinterpret_cast<const uint64_t*>(column) + first,
                                        std::ssize(words), part.shift, words.data());
        if (seen >> (8 * width) != 0) return first_misfit(columns);
      }
      const auto store = word_bytes_ == 8 ? store_words<8> : store_words<4>;
      store(words, out + (first * row_bytes_) + word.offset, row_bytes_);
    }
  }
  return std::nullopt;
}

int64_t NarrowPacker::first_misfit(std::span<const std::byte* const> columns) const {
  for (int64_t row = 0;; ++row) {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const int width = inputs_[i].width;
      if (width < 4 && reinterpret_cast<const uint64_t*>(columns[i])[row] >> (8 * width) != 0) {
        return row;
      }
    }
  }
}

}  // namespace headrace::dataset
