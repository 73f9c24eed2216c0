#include "headrace/sampler.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "headrace/error.h"
#include "tune/space.h"

namespace headrace::tune {
namespace {

std::vector<Point> draw(Sampler& sampler, const Space& space, int64_t trials, uint64_t seed = 0) {
  std::vector<Point> points;
  for (int64_t trial = 0; trial < trials; ++trial) {
    place_on_grid(space, trial, points.emplace_back(sampler.suggest(space, trial, seed)));
    EXPECT_TRUE(contains(space, points.back()));
  }
  return points;
}

/// Pearson's statistic against equal counts in so many cells, each of which must be hit.
template <typename CellOf>
double chi_squared(const std::vector<Point>& points, int cells, const CellOf& cell_of) {
  std::map<double, double> counts;
  for (const Point& point : points) ++counts[std::floor(cell_of(point))];
  EXPECT_EQ(counts.size(), cells);
  const double expected = static_cast<double>(points.size()) / cells;
  double sum = 0;
  for (const auto& [cell, count] : counts) sum += std::pow(count - expected, 2) / expected;
  return sum;
}

// The distribution's 99.9th percentiles for 10 and for 100 cells.
constexpr double kLimitOf10 = 27.88;
constexpr double kLimitOf100 = 148.23;

Space square() {
  return {{"x", uniform(0, 1)}, {"y", uniform(0, 1)}};
}

class EachSampler : public testing::TestWithParam<bool> {
 protected:
  static std::vector<Point> points(const Space& space, uint64_t seed = 0) {
    return draw(*(GetParam() ? quasi_random_sampler() : random_sampler()), space, 3000, seed);
  }
};

INSTANTIATE_TEST_SUITE_P(Samplers, EachSampler, testing::Bool());

TEST_P(EachSampler, FillsARangeEvenly) {
  const auto cell = [](const Point& it) { return it[0]; };
  EXPECT_LT(chi_squared(points({{"x", uniform(-3, 7)}}), 10, cell), kLimitOf10);
}

TEST_P(EachSampler, GivesEachDecadeOfALogScaleAsMany) {
  const auto cell = [](const Point& it) { return std::log10(it[0]); };
  EXPECT_LT(chi_squared(points({{"x", loguniform(1e-8, 100)}}), 10, cell), kLimitOf10);
}

TEST_P(EachSampler, DrawsWholeNumbersFromTheLowEndToJustBelowTheHigh) {
  const auto drawn = points({{"n", randint(-4, 6)}});
  EXPECT_LT(chi_squared(drawn, 10, [](const Point& it) { return it[0]; }), kLimitOf10);
  EXPECT_EQ(std::ranges::min(drawn), Point{-4});
  EXPECT_EQ(std::ranges::max(drawn), Point{5});
}

TEST_P(EachSampler, DrawsEachOptionAsOften) {
  const auto drawn = points({{"kind", choice(std::vector<Metric>(10, "option"))}});
  EXPECT_LT(chi_squared(drawn, 10, [](const Point& it) { return it[0]; }), kLimitOf10);
}

TEST_P(EachSampler, KeepsDimensionsIndependent) {
  Space space;
  for (const char* name : {"a", "b", "c", "d", "e", "f"}) space.push_back({name, randint(0, 10)});
  const auto drawn = points(space);
  for (size_t i = 1; i < space.size(); ++i) {
    const auto cell = [i](const Point& it) { return (10 * it[i - 1]) + it[i]; };
    EXPECT_LT(chi_squared(drawn, 100, cell), kLimitOf100) << i;
  }
}

TEST_P(EachSampler, RepeatsWithItsSeedAndWithNoOther) {
  EXPECT_EQ(points(square(), 1), points(square(), 1));
  EXPECT_NE(points(square(), 1)[0], points(square(), 2)[0]);
}

TEST(RandomSampler, ASettingKeepsItsValuesWhenOthersAreAdded) {
  const auto sampler = random_sampler();
  EXPECT_EQ(sampler->suggest({{"y", uniform(0, 1)}}, 5, 1)[0], sampler->suggest(square(), 5, 1)[1]);
}

TEST(QuasiRandomSampler, PutsOnePointInEachStratum) {
  // Halton's first 2^a 3^b points fall one into each box of 2^-a by 3^-b.
  const auto cell = [](const Point& it) { return (9 * std::floor(8 * it[0])) + (9 * it[1]); };
  for (uint64_t seed = 0; seed < 5; ++seed) {
    EXPECT_EQ(chi_squared(draw(*quasi_random_sampler(), square(), 72, seed), 72, cell), 0);
  }
}

TEST(QuasiRandomSampler, CoversTheStrataAtEachPointOfAGrid) {
  const Space space = {{"kind", grid({"a", "b"})}, {"x", uniform(0, 1)}};
  const auto cell = [](const Point& it) { return 8 * (it[0] + it[1]); };
  EXPECT_EQ(chi_squared(draw(*quasi_random_sampler(), space, 16), 16, cell), 0);
}

TEST(Grid, GoesThroughEveryCombinationInTurn) {
  const Space space = {{"a", grid({"x", "y"})}, {"b", grid({0.5, 1.5, 2.5})}};
  EXPECT_EQ(draw(*random_sampler(), space, 7),
            (std::vector<Point>{{0, 0}, {0, 1}, {0, 2}, {1, 0}, {1, 1}, {1, 2}, {0, 0}}));
  EXPECT_EQ(config_at(space, {1, 2}), (Metrics{{"a", "y"}, {"b", 2.5}}));
}

TEST(Domain, RoundingNeverLeavesTheBounds) {
  for (const Domain& domain : {uniform(1, 1 + 1e-15), loguniform(1e-5, 0.1), randint(-3, 0)}) {
    EXPECT_GE(coordinate_at(domain, 0), domain.low);
    EXPECT_LT(coordinate_at(domain, std::nextafter(1.0, 0.0)), domain.high);
  }
}

TEST(Domain, RefusesBoundsWithNothingBetween) {
  EXPECT_THROW(uniform(1, 1), ArgumentError);
  EXPECT_THROW(uniform(0, INFINITY), ArgumentError);
  EXPECT_THROW(loguniform(0, 1), ArgumentError);
  EXPECT_THROW(randint(2, 2), ArgumentError);
  EXPECT_THROW(choice({}), ArgumentError);
}

}  // namespace

}  // namespace headrace::tune
