#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "headrace/trial.h"

namespace headrace {

/// Chooses trials' settings. It is called on the thread that runs the search.
class Sampler {
 public:
  virtual ~Sampler() = default;

  /// What it gives for a grid is replaced: trial n has the grid's point n mod its size.
  virtual Point suggest(const Space& space, int64_t trial, uint64_t seed) = 0;

  /// Whether `suggest` is a pure function of its arguments.
  [[nodiscard]] virtual bool repeatable() const { return false; }

  /// For each trial that has ended, those before a resume too.
  virtual void observe(const Trial& /*trial*/) {}

  /// For each trial that was drawn before a resume, whether it has ended or not.
  virtual void recall(const Trial& /*trial*/) {}

  /// Is asked before each `suggest`. If there is no point left, the search draws no more trials.
  virtual bool exhausted(int64_t /*trial*/) { return false; }

  /// A resumed search warns if this text has changed.
  [[nodiscard]] virtual std::string describe() const { return "custom"; }
};

/// Independent draws, each a pure function of the seed, the trial and the dimension's name.
std::shared_ptr<Sampler> random_sampler();

/// A scrambled Halton sequence, which covers the space more evenly.
std::shared_ptr<Sampler> quasi_random_sampler();

}  // namespace headrace
