#pragma once

#include <string>
#include <vector>

#include "report/html.h"

namespace headrace::report {

/// A number in a few characters, such as "0.25", "12k" or "1.5M".
std::string short_number(double value);

/// Maps values onto pixels. Any finite range will do, an empty one too.
class Axis {
 public:
  Axis(double min, double max, double first_pixel, double last_pixel, bool logarithmic = false);

  [[nodiscard]] double pixel(double value) const;

  /// Grid lines from `from` to `to` across the axis, with their labels after `to`. With `whole`,
  /// they are only at whole numbers.
  [[nodiscard]] Html as_horizontal(double from, double to, bool whole = false) const;
  [[nodiscard]] Html as_vertical(double from, double to) const;

 private:
  [[nodiscard]] double scaled(double value) const;
  [[nodiscard]] std::vector<double> ticks(bool whole) const;
  [[nodiscard]] std::vector<double> ticks_between_powers(bool whole) const;

  bool logarithmic_;
  double min_;
  double max_;
  double first_pixel_;
  double last_pixel_;
};

}  // namespace headrace::report
