#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace headrace::order {

/// A keyed permutation of [0, size), computed per index in constant memory.
///
/// It is a Feistel network on a grid of 2^k columns and just enough rows to hold `size`. A result
/// past `size` goes through the network again (cycle walking); as the grid overshoots by less than
/// one row, that is rare, and whole spans are computed with vector instructions.
class Permutation {
 public:
  /// `size` must be at most 2^62.
  Permutation(int64_t size, uint64_t key);

  [[nodiscard]] int64_t at(int64_t index) const;
  [[nodiscard]] int64_t index_of(int64_t value) const;

  /// Replaces each element by its `at`, or by its `index_of`.
  void apply(std::span<int64_t> indices) const;
  void invert(std::span<int64_t> values) const;

  /// These round keys and the size determine the permutation.
  [[nodiscard]] std::span<const uint32_t> keys() const { return network_.keys; }

  struct Network {
    int column_bits;
    uint32_t rows;
    int rounds;
    std::array<uint32_t, 24> keys;
  };

 private:
  int64_t size_;
  Network network_{};
};

}  // namespace headrace::order
