#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "headrace/space.h"

namespace headrace {

/// A trial's reported values of the metric, with the sign that makes lower better. NaN counts as
/// infinity.
using Curve = std::vector<double>;

/// Decides which trials continue. Its decisions depend only on its arguments, so a resumed search
/// needs no saved scheduler state.
class Scheduler {
 public:
  virtual ~Scheduler() = default;

  /// Whether `trial` ends with the report that it has just made.
  [[nodiscard]] virtual bool stops(std::span<const Curve> /*curves*/, int64_t /*trial*/) const {
    return false;
  }

  /// If this returns a value, trials run in rounds of that many reports, and `breed` is called
  /// between rounds.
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

  /// Returns the trials that continue from another trial's checkpoint. It must be a pure function
  /// of its arguments.
  [[nodiscard]] virtual std::vector<Offspring> breed(const Space& /*space*/,
                                                     const std::vector<Member>& /*population*/,
                                                     uint64_t /*key*/) const {
    return {};
  }

  /// Throws ArgumentError if it cannot work on this space.
  virtual void check(const Space& /*space*/) const {}

  /// Names it and its options. A resumed search warns if this text has changed.
  [[nodiscard]] virtual std::string describe() const { return "custom"; }
};

// These options count time in reports of the metric. The functions throw ArgumentError.

struct AshaOptions {
  int64_t min_reports = 1;  ///< The first rung. Each later one is `reduction_factor` times further.
  int64_t reduction_factor = 4;
  std::optional<int64_t> max_reports;
};

/// Asynchronous successive halving (Li et al., 2020). At each rung, a trial continues only if it is
/// in the best 1 / `reduction_factor` of the trials that have reached the rung. While fewer than
/// `reduction_factor` have reached it, only the best continues.
std::shared_ptr<const Scheduler> asha(const AshaOptions& options = {});

struct MedianStoppingOptions {
  int64_t min_reports = 1;
  int64_t min_trials = 3;  ///< The number of other trials that must have as many reports.
};

/// The median rule (Golovin et al., 2017). It stops a trial whose best report is worse than the
/// median of the others' means up to the same point.
std::shared_ptr<const Scheduler> median_stopping(const MedianStoppingOptions& options = {});

struct PopulationOptions {
  int64_t interval = 1;
  /// This share of the worst trials, and at least one, each copy a trial from the same share of the
  /// best.
  double fraction = 0.2;
  /// A setting that is not resampled is multiplied by 0.8 or 1.2.
  double resample_probability = 0.25;

  /// The dimensions that are varied. By default the uniform and log-uniform ones.
  std::optional<std::vector<std::string>> vary;
};

/// Population-based training (Jaderberg et al., 2017), in rounds, with truncation selection.
std::shared_ptr<const Scheduler> population_based(const PopulationOptions& options = {});

}  // namespace headrace
