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

/// Whether no two samples differ in height.
bool is_flat(const std::vector<Series>& series);

/// Draws a figure with a line for each series. The result is empty if there is no sample.
Html draw(const Chart& chart);

/// Draws a row of dots for each category. A sample's `y` is an index into `categories`.
Html draw_by_category(const Chart& chart, const std::vector<std::string>& categories);

}  // namespace headrace::report
