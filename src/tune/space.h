#pragma once

#include <cstdint>
#include <string>

#include "headrace/space.h"

namespace headrace::tune {

/// Throws ArgumentError if two dimensions share a name, or the grid is too large.
void check_space(const Space& space);

/// Returns the coordinate at `fraction` of the way through the domain, for `fraction` in [0, 1).
double coordinate_at(const Domain& domain, double fraction);

/// Whether each of the point's numbers is a coordinate of its dimension.
bool contains(const Space& space, const Point& point);

/// Returns the number of points in the grid, or one if there is no grid.
int64_t grid_size(const Space& space);

/// Puts `point` on the grid's point for this trial. The last dimension changes fastest.
void place_on_grid(const Space& space, int64_t trial, Point& point);

/// Describes a space. A resumed search compares these texts to see whether its stored points still
/// mean the same.
std::string describe(const Space& space);

/// Formats a value briefly, with control characters escaped.
std::string to_text(const Metric& value);

inline constexpr int64_t kMaxTrials = 1'000'000;

}  // namespace headrace::tune
