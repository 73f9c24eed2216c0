#include "order/permutation.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <vector>

#include "core/random.h"

namespace headrace::order {
namespace {

std::vector<int64_t> count_to(int64_t size) {
  std::vector<int64_t> numbers(size);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

std::vector<int64_t> permuted(int64_t size, uint64_t key) {
  std::vector<int64_t> values = count_to(size);
  Permutation(size, key).apply(values);
  return values;
}

/// If all values are in range and the inverse maps each back to its own index, they are distinct.
void expect_bijection(int64_t size) {
  std::vector<int64_t> values = permuted(size, size);
  ASSERT_GE(std::ranges::min(values), 0) << size;
  ASSERT_LT(std::ranges::max(values), size) << size;
  Permutation(size, size).invert(values);
  ASSERT_TRUE(values == count_to(size)) << size;
}

/// How many standard deviations the chi-squared statistic of equally likely cells is from its mean.
double deviations(const std::vector<int64_t>& counts) {
  const auto cells = static_cast<double>(counts.size());
  const double expected = std::accumulate(counts.begin(), counts.end(), 0.0) / cells;
  double statistic = 0;
  for (const int64_t count : counts) statistic += std::pow(count - expected, 2) / expected;
  return std::abs(statistic - (cells - 1)) / std::sqrt(2 * (cells - 1));
}

TEST(Permutation, IsABijectionForEverySizeTo5000) {
  for (int64_t size = 1; size <= 5000; ++size) expect_bijection(size);
}

TEST(Permutation, IsABijectionAroundPowersOfTwoAndFour) {
  for (int bits = 12; bits <= 22; ++bits) {
    for (const int offset : {-1, 0, 1}) expect_bijection((int64_t{1} << bits) + offset);
  }
}

TEST(Permutation, InvertsAroundEveryLargerPowerAndSpansMatchSingleIndices) {
  Random random(1);
  for (int bits = 23; bits <= 62; ++bits) {
    for (const int offset : {-1, 0, 1}) {
      const int64_t size = std::min((int64_t{1} << bits) + offset, int64_t{1} << 62);
      const Permutation permutation(size, random.bits());
      std::vector<int64_t> indices = {0, size - 1};
      while (indices.size() < 300) indices.push_back(static_cast<int64_t>(random.below(size)));
      std::vector<int64_t> values = indices;
      permutation.apply(values);
      for (size_t i = 0; i < indices.size(); ++i) {
        ASSERT_TRUE(values[i] >= 0 && values[i] < size);
        ASSERT_EQ(values[i], permutation.at(indices[i]));
        ASSERT_EQ(permutation.index_of(values[i]), indices[i]);
      }
      EXPECT_GT(std::ranges::max(values), size / 2);
    }
  }
}

TEST(Permutation, GivesEveryArrangementOfAFewItemsEquallyOften) {
  for (const auto& [size, arrangements] : {std::pair{2, 2}, {3, 6}, {4, 24}, {5, 120}, {6, 720}}) {
    std::map<std::vector<int64_t>, int64_t> seen;
    for (uint64_t key = 0; key < 30'000; ++key) ++seen[permuted(size, key)];
    std::vector<int64_t> counts;
    counts.reserve(seen.size());
    for (const auto& [arrangement, count] : seen) counts.push_back(count);
    EXPECT_EQ(std::ssize(counts), arrangements);
    EXPECT_LT(deviations(counts), 4.5) << size;
  }
}

TEST(Permutation, GivesOddAndEvenPermutationsAlike) {
  std::vector<int64_t> parities(2);
  for (uint64_t key = 0; key < 2000; ++key) {
    std::vector<int64_t> values = permuted(1024, key);
    int swaps = 0;
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      for (; values[i] != i; ++swaps) std::swap(values[i], values[values[i]]);
    }
    ++parities[swaps % 2];
  }
  EXPECT_LT(deviations(parities), 4.5);
}

TEST(Permutation, SendsNeighboursToUnrelatedPlaces) {
  for (const int64_t size : {320, 4096, 65'536, 1'000'000}) {
    const std::vector<int64_t> values = permuted(size, 7);
    for (const int64_t distance : {1, 2, 32, 256}) {
      std::vector<int64_t> high(64);
      std::vector<int64_t> low(16);
      for (int64_t i = 0; i + distance < size; ++i) {
        ++high[(values[i] * 8 / size * 8) + (values[i + distance] * 8 / size)];
        ++low[(values[i] - values[i + distance]) & 15];
      }
      EXPECT_LT(deviations(high), 4.5) << size << " " << distance;
      EXPECT_LT(deviations(low), 4.5) << size << " " << distance;
    }
  }
}

TEST(Permutation, TurnsClassSortedRowsIntoBatchesLikeUniformDraws) {
  constexpr int64_t kClasses = 10;
  constexpr int64_t kBatch = 200;
  for (const int64_t size : {60'000, 1'280'000}) {
    const std::vector<int64_t> ids = permuted(size, 3);
    std::vector<int64_t> counts(size / kBatch * kClasses);
    for (int64_t i = 0; i < size; ++i)
      ++counts[(i / kBatch * kClasses) + (ids[i] * kClasses / size)];
    double statistic = 0;
    for (const int64_t count : counts) statistic += std::pow(count - 20.0, 2) / 20.0;
    // Too even would be as wrong as too lumpy.
    const int64_t freedom = ((size / kBatch) - 1) * (kClasses - 1);
    EXPECT_NEAR(statistic, freedom, 4.5 * std::sqrt(2.0 * freedom)) << size;
  }
}

}  // namespace

}  // namespace headrace::order
