#include "order/permutation.h"

#include <algorithm>
#include <bit>

#include "core/arithmetic.h"
#include "core/random.h"
#include "core/vector_clones.h"

namespace headrace::order {
namespace {

using Network = Permutation::Network;

constexpr size_t kGroup = 128;

constexpr uint32_t scramble(uint32_t value, uint32_t key) {
  uint32_t x = (value ^ key) * 0x85ebca6b;
  x = (x ^ (x >> 15)) * 0xc2b2ae35;
  return x ^ (x >> 16);
}

constexpr uint32_t below(uint32_t bits, uint32_t bound) {
  return static_cast<uint32_t>((uint64_t{bits} * bound) >> 32);
}

/// Runs up to `Width` indices through the network. Both halves are mixed by addition: with XOR,
/// only even permutations would come out.
template <bool Inverse, size_t Width>
[[gnu::always_inline]] inline void run_network(const Network& network, std::span<int64_t> indices) {
  const uint32_t rows = network.rows;
  const uint32_t mask = (uint32_t{1} << network.column_bits) - 1;
  std::array<uint32_t, Width> row{};
  std::array<uint32_t, Width> column{};
  for (size_t i = 0; i < indices.size(); ++i) {
    row[i] = static_cast<uint32_t>(indices[i] >> network.column_bits);
    column[i] = static_cast<uint32_t>(indices[i]) & mask;
  }
  for (int step = 0; step < network.rounds; step += 2) {
    const int round = Inverse ? network.rounds - 2 - step : step;
    const uint32_t row_key = network.keys[round];
    const uint32_t column_key = network.keys[round + 1];
    for (size_t i = 0; i < Width; ++i) {
      if constexpr (Inverse) column[i] = (column[i] - scramble(row[i], column_key)) & mask;
      const uint32_t shift = below(scramble(column[i], row_key), rows);
      const uint32_t sum = row[i] + (Inverse ? rows - shift : shift);
      row[i] = std::min(sum, sum - rows);  // Modulo `rows`, by unsigned wrap-around.
      if constexpr (!Inverse) column[i] = (column[i] + scramble(row[i], column_key)) & mask;
    }
  }
  for (size_t i = 0; i < indices.size(); ++i) {
    indices[i] = (int64_t{row[i]} << network.column_bits) | column[i];
  }
}

template <bool Inverse>
int64_t walk(const Network& network, int64_t size, int64_t index) {
  do {
    run_network<Inverse, 1>(network, {&index, 1});
  } while (index >= size);
  return index;
}

HEADRACE_VECTOR_CLONES void run_group(const Network& network, bool inverse,
                                      std::span<int64_t> group) {
  if (inverse) {
    run_network<true, kGroup>(network, group);
  } else {
    run_network<false, kGroup>(network, group);
  }
}

template <bool Inverse>
void walk_all(const Network& network, int64_t size, std::span<int64_t> indices) {
  constexpr size_t kMinGroup = 12;
  while (indices.size() >= kMinGroup) {
    const auto group = indices.first(std::min(kGroup, indices.size()));
    run_group(network, Inverse, group);
    for (int64_t& index : group) {
      if (index >= size) index = walk<Inverse>(network, size, index);
    }
    indices = indices.subspan(group.size());
  }
  for (int64_t& index : indices) index = walk<Inverse>(network, size, index);
}

/// In a small network the halves collide often, and it takes more rounds to hide that.
int rounds_for(int64_t size) {
  if (size <= 256) return 24;
  return size < 65536 ? 10 : 6;
}

}  // namespace

Permutation::Permutation(int64_t size, uint64_t key) : size_(size) {
  const auto bits =
      static_cast<int>(std::bit_width(static_cast<uint64_t>(std::max<int64_t>(size, 1) - 1)));
  network_.column_bits = std::max(2, (bits + 1) / 2);
  network_.rows = static_cast<uint32_t>(
      std::max<int64_t>(4, divide_up(size, int64_t{1} << network_.column_bits)));
  network_.rounds = rounds_for(size);
  Random random(make_key(key, size));
  for (int round = 0; round < network_.rounds; ++round) {
    network_.keys[round] = static_cast<uint32_t>(random.bits());
  }
}

int64_t Permutation::at(int64_t index) const {
  return walk<false>(network_, size_, index);
}

int64_t Permutation::index_of(int64_t value) const {
  return walk<true>(network_, size_, value);
}

void Permutation::apply(std::span<int64_t> indices) const {
  walk_all<false>(network_, size_, indices);
}

void Permutation::invert(std::span<int64_t> values) const {
  walk_all<true>(network_, size_, values);
}

}  // namespace headrace::order
