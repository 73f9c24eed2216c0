#include "headrace/scheduler.h"

#include <gtest/gtest.h>

#include <limits>
#include <map>
#include <set>

#include "headrace/error.h"

namespace headrace::tune {
namespace {

constexpr double kDiverged = std::numeric_limits<double>::infinity();

/// How many reports each trial gets to make, when they run one after another.
std::vector<size_t> lengths(const Scheduler& scheduler, const std::vector<Curve>& whole) {
  std::vector<Curve> curves;
  std::vector<size_t> made;
  for (const Curve& curve : whole) {
    curves.emplace_back();
    for (const double cost : curve) {
      curves.back().push_back(cost);
      if (scheduler.stops(curves, std::ssize(curves) - 1)) break;
    }
    made.push_back(curves.back().size());
  }
  return made;
}

bool stops_last(const Scheduler& scheduler, const std::vector<Curve>& curves) {
  return scheduler.stops(curves, std::ssize(curves) - 1);
}

// Li et al. put rung k at r * eta^k, and promote the top floor(|rung| / eta) of a rung.

TEST(Asha, JudgesOnlyAtTheRungs) {
  const auto scheduler = asha({.min_reports = 2, .reduction_factor = 3});
  std::vector<size_t> rungs;
  for (size_t reports = 1; reports <= 60; ++reports) {
    if (stops_last(*scheduler, {Curve(60, 0), Curve(reports, 1)})) rungs.push_back(reports);
  }
  EXPECT_EQ(rungs, (std::vector<size_t>{2, 6, 18, 54}));
}

TEST(Asha, KeepsTheTopShareOfThoseThatHaveArrived) {
  const auto scheduler = asha({.reduction_factor = 3});
  // The third of nine is in the top three; the third of eight is not in the top two.
  EXPECT_FALSE(stops_last(*scheduler, {{1}, {2}, {4}, {5}, {6}, {7}, {8}, {9}, {3}}));
  EXPECT_TRUE(stops_last(*scheduler, {{1}, {2}, {4}, {5}, {6}, {7}, {8}, {}, {3}}));
  EXPECT_TRUE(stops_last(*scheduler, {{1}, {2}, {3}, {5}, {6}, {7}, {8}, {9}, {4}}));
}

TEST(Asha, HalvesASequenceOfTrialsRungByRung) {
  const std::vector<Curve> whole = {
      {5, 5, 5, 5, 5},    // Alone at every rung.
      {6, 0, 0, 0, 0},    // Second of two at the first rung.
      {4, 6, 0, 0, 0},    // First of three, and then second of two.
      {4.5, 4, 9, 6, 0},  // Second of four, first of three, and then second of two.
      {4.7, 0, 0, 0, 0},  // Third of five.
      {4.6, 3, 9, 4, 9},  // Third of six, first of four, and first of three.
  };
  EXPECT_EQ(lengths(*asha({.reduction_factor = 2}), whole),
            (std::vector<size_t>{5, 1, 2, 4, 1, 5}));
}

TEST(Asha, ComparesWithWhatOthersHadAtTheRungAndNotSince) {
  EXPECT_FALSE(stops_last(*asha(), {{5, 0, 0}, {4}}));
}

TEST(Asha, LetsATieGoOnButNeverATrialThatHasDiverged) {
  EXPECT_FALSE(stops_last(*asha(), {{1}, {1}}));
  EXPECT_TRUE(stops_last(*asha(), {{kDiverged}}));
}

TEST(Asha, EndsEvenTheBestAtMaxReports) {
  EXPECT_EQ(lengths(*asha({.max_reports = 3}), {Curve(9, 0)}), std::vector<size_t>{3});
}

// Golovin et al. stop a trial whose best value by step s is strictly worse than the median of the
// other trials' running averages up to s.

TEST(MedianStopping, ComparesTheBestReportWithTheMedianOfRunningMeans) {
  const auto with = [](const Curve& own) {
    // Over two reports the means are 2, 5 and 20.
    return stops_last(*median_stopping(), {{3, 1, 0}, {8, 2, 0}, {20, 20, 0}, own});
  };
  EXPECT_TRUE(with({9, 5.1}));
  EXPECT_FALSE(with({9, 5}));
  EXPECT_FALSE(with({4, 100}));
}

TEST(MedianStopping, TakesTheMiddleOfAnEvenNumber) {
  EXPECT_FALSE(stops_last(*median_stopping(), {{1}, {2}, {4}, {9}, {3}}));
  EXPECT_TRUE(stops_last(*median_stopping(), {{1}, {2}, {4}, {9}, {3.1}}));
}

TEST(MedianStopping, WaitsForEnoughReportsAndEnoughOthers) {
  const Curve good(4, 1);
  const Curve bad(4, 9);
  EXPECT_EQ(lengths(*median_stopping({.min_reports = 2, .min_trials = 2}), {good, bad, bad, good}),
            (std::vector<size_t>{4, 4, 2, 4}));
}

TEST(MedianStopping, LeavesOutOthersThatAreBehindOrHaveDiverged) {
  EXPECT_FALSE(stops_last(*median_stopping(), {{1, 1}, {1, 1}, {1}, {9, 9}}));
  EXPECT_TRUE(stops_last(*median_stopping({.min_trials = 1}), {{1}, {kDiverged}, {2}}));
}

// Jaderberg et al. let the bottom 20% copy a uniform draw from the top 20%, and then multiply each
// setting by 0.8 or 1.2, or draw it again from its prior.

/// Trial n has the nth cost, and the point {n + 1}.
std::vector<Scheduler::Member> population(const std::vector<double>& costs) {
  std::vector<Scheduler::Member> members;
  members.reserve(costs.size());
  for (int64_t trial = 0; trial < std::ssize(costs); ++trial) {
    members.push_back({trial, costs[trial], {static_cast<double>(trial + 1)}});
  }
  return members;
}

Space rate() {
  return {{"rate", uniform(0, 100)}};
}

/// How often each point comes of `donor`, in a thousand rounds.
std::map<Point, int> variations(const PopulationOptions& options, const Space& space,
                                const Point& donor) {
  std::map<Point, int> counts;
  for (uint64_t key = 0; key < 1000; ++key) {
    ++counts[population_based(options)->breed(space, {{0, 0, donor}, {1, 1, {}}}, key).at(0).point];
  }
  return counts;
}

TEST(PopulationBased, TheWorstFifthCopiesAUniformDrawFromTheBestFifth) {
  const auto members = population({5, 9, 1, 4, 8, 3, 0, 7, 6, 2});
  std::map<std::pair<int64_t, int64_t>, int> counts;
  for (uint64_t key = 0; key < 1000; ++key) {
    for (const auto& it : population_based()->breed(rate(), members, key)) {
      ++counts[{it.trial, it.donor}];
    }
  }
  EXPECT_EQ(counts.size(), 4);
  for (const int64_t loser : {1, 4}) {
    for (const int64_t donor : {2, 6}) EXPECT_NEAR((counts[{loser, donor}]), 500, 60);
  }
}

TEST(PopulationBased, MultipliesEachSettingByItsOwnFactor) {
  const Space space = {{"a", uniform(0, 100)}, {"b", loguniform(1, 100)}};
  auto counts = variations({.resample_probability = 0}, space, {10, 50});
  EXPECT_EQ(counts.size(), 4);
  for (const Point& point : {Point{8, 40}, Point{8, 60}, Point{12, 40}, Point{12, 60}}) {
    EXPECT_NEAR(counts[point], 250, 55);
  }
}

TEST(PopulationBased, DrawsAQuarterAnewFromTheWholeDomain) {
  auto counts = variations({}, rate(), {10});
  EXPECT_NEAR(counts[{8}] + counts[{12}], 750, 55);
  EXPECT_LT(counts.begin()->first[0], 5);
  EXPECT_GT(counts.rbegin()->first[0], 95);
}

TEST(PopulationBased, StaysWithinTheBoundsAndBelowTheUpperOne) {
  const auto counts = variations({.resample_probability = 0}, {{"beta", uniform(0.9, 1)}}, {0.95});
  EXPECT_EQ(counts.begin()->first[0], 0.9);
  EXPECT_LT(counts.rbegin()->first[0], 1);
}

TEST(PopulationBased, VariesWholeNumbersAndOptionsOnlyIfAsked) {
  const Space space = {{"n", randint(0, 9)}, {"kind", choice({"a", "b", "c"})}};
  EXPECT_EQ(variations({}, space, {1, 2}), (std::map<Point, int>{{{1, 2}, 1000}}));
  const PopulationOptions both{.resample_probability = 0,
                               .vary = std::vector<std::string>{"n", "kind"}};
  std::set<Point> points;
  for (const auto& [point, count] : variations(both, space, {1, 2})) points.insert(point);
  EXPECT_EQ(points, (std::set<Point>{{0, 1}, {0, 2}, {2, 1}, {2, 2}}));
}

TEST(PopulationBased, ReplacesAllThatHaveDivergedAndCopiesNoneOfThem) {
  const auto offspring = population_based({.fraction = 0.5})
                             ->breed(rate(), population({kDiverged, kDiverged, 7, kDiverged}), 0);
  EXPECT_EQ(offspring.size(), 3);
  for (const auto& it : offspring) EXPECT_EQ(it.donor, 2);
  EXPECT_TRUE(population_based()->breed(rate(), population({kDiverged, kDiverged}), 0).empty());
}

TEST(PopulationBased, ASmallPopulationReplacesOneAndASingleTrialNone) {
  EXPECT_EQ(population_based()->breed(rate(), population({1, 2, 3}), 0).size(), 1);
  EXPECT_TRUE(population_based()->breed(rate(), population({1}), 0).empty());
}

TEST(Schedulers, RefuseOptionsThatMakeNoSense) {
  EXPECT_THROW(asha({.min_reports = 0}), ArgumentError);
  EXPECT_THROW(asha({.reduction_factor = 1}), ArgumentError);
  EXPECT_THROW(asha({.min_reports = 3, .max_reports = 2}), ArgumentError);
  EXPECT_THROW(median_stopping({.min_trials = 0}), ArgumentError);
  EXPECT_THROW(population_based({.fraction = 0.6}), ArgumentError);
  EXPECT_THROW(population_based({.resample_probability = 2}), ArgumentError);
}

}  // namespace

}  // namespace headrace::tune
