#pragma once

#include <optional>
#include <string>
#include <vector>

#include "report/html.h"

namespace headrace::report {

struct Sample {
  double x = 0;
  double y = 0;
};

struct Series {
  std::string name;
  std::string colour;           ///< A CSS class of the page.
  std::vector<Sample> samples;  ///< All must be finite.
};

struct Chart {
  std::string title;
  std::string x_label;
  std::vector<Series> series;  ///< The first is drawn on top.
  bool from_zero = false;
  bool logarithmic_x = false;
  std::optional<double> ceiling;  ///< The vertical axis reaches at least this value.
};

/// Draws a figure with a line for each series. The result is empty if there is no sample.
Html draw(const Chart& chart);

}  // namespace headrace::report
