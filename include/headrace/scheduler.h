#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "headrace/space.h"

namespace headrace {

/// A trial's reports of the metric, such that lower is better. NaN counts as infinity.
using Curve = std::vector<double>;

/// Decides which trials go on. It has no state but the curves, so a resumed search needs no more.
class Scheduler {
 public:
  virtual ~Scheduler() = default;

  /// Whether `trial` ends with the report that it has just made.
  [[nodiscard]] virtual bool stops(std::span<const Curve> /*curves*/, int64_t /*trial*/) const {
    return false;
  }

  /// With a value, trials run in rounds of so many reports, and `breed` is called between those.
  [[nodiscard]] virtual std::optional<int64_t> round_reports() const { return std::nullopt; }

  struct Member {
    int64_t trial = 0;
    double cost = 0;
    Point point;
  };
  struct Offspring {
    int64_t trial = 0;
    int64_t donor = 0;
    Point point;
  };

  /// The trials that go on from another's checkpoint. A pure function of its arguments.
  [[nodiscard]] virtual std::vector<Offspring> breed(const Space& /*space*/,
                                                     const std::vector<Member>& /*population*/,
                                                     uint64_t /*key*/) const {
    return {};
  }

  /// Throws ArgumentError if it cannot work on this space.
  virtual void check(const Space& /*space*/) const {}
};

// Lengths are counted in reports of the metric. These throw ArgumentError.

struct AshaOptions {
  int64_t min_reports = 1;  ///< The first rung. Each later one is `reduction_factor` times further.
  int64_t reduction_factor = 4;
  std::optional<int64_t> max_reports;
};

/// Asynchronous successive halving (Li et al., 2020). At each rung a trial goes on only if it is in
/// the best 1 / `reduction_factor` of those that have got there, or the best of fewer than that.
std::shared_ptr<const Scheduler> asha(const AshaOptions& options = {});

struct MedianStoppingOptions {
  int64_t min_reports = 1;
  int64_t min_trials = 3;  ///< Others that must have got as far.
};

/// The median rule (Golovin et al., 2017). It stops a trial whose best report is worse than the
/// median of the others' means up to the same point.
std::shared_ptr<const Scheduler> median_stopping(const MedianStoppingOptions& options = {});

struct PopulationOptions {
  int64_t interval = 1;
  double fraction = 0.2;  ///< The worst so many, and at least one, copy one of the best so many.
  double resample_probability = 0.25;  ///< Else a setting is multiplied by 0.8 or 1.2.

  /// The dimensions that are varied. By default the uniform and log-uniform ones.
  std::optional<std::vector<std::string>> vary;
};

/// Population-based training (Jaderberg et al., 2017), in rounds, with truncation selection.
std::shared_ptr<const Scheduler> population_based(const PopulationOptions& options = {});

}  // namespace headrace
