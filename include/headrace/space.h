#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "headrace/metrics.h"

namespace headrace {

/// The values that one setting can take. The functions below make them, and throw ArgumentError.
struct Domain {
  enum class Kind : uint8_t { kUniform, kLogUniform, kRandInt, kChoice, kGrid };

  Kind kind = Kind::kUniform;
  double low = 0;
  double high = 1;  ///< The upper bound is exclusive.
  std::vector<Metric> options;
};

Domain uniform(double low, double high);
Domain loguniform(double low, double high);
Domain randint(int64_t low, int64_t high);
Domain choice(std::vector<Metric> options);

/// Every option is tried, with every option of the other grids.
Domain grid(std::vector<Metric> options);

struct Dimension {
  std::string name;  ///< Nested settings are named by their path, as "optimizer/lr".
  Domain domain;
};

using Space = std::vector<Dimension>;

/// A number for each dimension: the value itself, or an option's index.
using Point = std::vector<double>;

/// The point's values by name.
Metrics config_at(const Space& space, const Point& point);

}  // namespace headrace
