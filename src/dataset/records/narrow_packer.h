#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace headrace::dataset {

/// Packs columns into the narrow rows that `NarrowCodec` decodes. Immutable.
class NarrowPacker {
 public:
  /// One input column. If `width` is 1 to 3, it is int64 and is cut to that many bytes. If `width`
  /// is 4, it has `values` floats in each row.
  struct Input {
    int width;
    int64_t values = 1;
  };

  /// The inputs must add up to at least four bytes a row.
  explicit NarrowPacker(std::vector<Input> inputs);

  /// If an integer is negative or too large for its width, this stops and returns its row.
  [[nodiscard]] std::optional<int64_t> pack(std::span<const std::byte* const> columns, int64_t rows,
                                            std::byte* out) const;

 private:
  struct Part {
    size_t input;
    int64_t value;
    int shift;  ///< A left shift in bits. It is negative for a value that starts before the word.
  };

  /// Eight bytes of a row, which vector arithmetic makes for many rows at once.
  struct Word {
    int64_t offset;
    std::vector<Part> parts;
  };

  [[nodiscard]] int64_t first_misfit(std::span<const std::byte* const> columns) const;

  std::vector<Input> inputs_;
  std::vector<Word> words_;
  int64_t row_bytes_ = 0;
  int64_t word_bytes_ = 8;
};

}  // namespace headrace::dataset
