#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace headrace::dataset {

/// Joins columns into the rows that `NarrowCodec` widens. Immutable.
class NarrowPacker {
 public:
  /// A column of int64 to be cut to `width` bytes or, if that is 4, of `values` floats in each row.
  struct Input {
    int width;
    int64_t values = 1;
  };

  /// They make up four bytes or more.
  explicit NarrowPacker(std::vector<Input> inputs);

  /// Stops at a whole number that is negative or too large for its width, and returns its row.
  [[nodiscard]] std::optional<int64_t> pack(std::span<const std::byte* const> columns, int64_t rows,
                                            std::byte* out) const;

 private:
  struct Part {
    size_t input;
    int64_t value;
    int shift;  ///< Bits to the left; negative for a value that starts before the word.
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
