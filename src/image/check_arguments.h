#pragma once

#include <cmath>
#include <string_view>

#include "headrace/image.h"

namespace headrace::image {

// Checks of the arguments that several steps have. Each throws an ArgumentError.

/// `what` names the step and the argument, as in "Resize: max_size".
void check_length(std::string_view what, int length, int min = 1);
void check_size(std::string_view step, Size size);
void check_probability(std::string_view step, double p);

/// Both ends must be finite, in order, and from `min` to `max`.
void check_range(std::string_view what, Range range, double min = -HUGE_VAL, double max = HUGE_VAL);

/// The same for a range that must lie above 0.
void check_positive_range(std::string_view what, Range range);

}  // namespace headrace::image
