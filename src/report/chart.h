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
  std::string colour;           ///< A class of the page's style.
  std::vector<Sample> samples;  ///< Finite.
};

struct Chart {
  std::string title;
  std::string x_label;
  std::vector<Series> series;  ///< The first lies on top.
  bool from_zero = false;
  bool logarithmic_x = false;
  std::optional<double> ceiling;  ///< The vertical axis reaches at least so far.
};

/// A figure with a line for each series. Nothing if there is no sample.
Html draw(const Chart& chart);

}  // namespace headrace::report
