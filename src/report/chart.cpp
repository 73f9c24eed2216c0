#include "report/chart.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <span>

#include "report/axis.h"
#include "report/layout.h"

namespace headrace::report {
namespace {

/// Keeps the minimum and the maximum of each bin of samples, so that no spike is lost.
std::vector<Sample> thinned(std::span<const Sample> samples) {
  const size_t bins = std::min<size_t>(samples.size(), 300);
  std::vector<Sample> kept;
  for (size_t i = 0; i < bins; ++i) {
    const size_t begin = samples.size() * i / bins;
    const auto bin = samples.subspan(begin, (samples.size() * (i + 1) / bins) - begin);
    const auto [low, high] = std::ranges::minmax_element(bin, {}, &Sample::y);
    kept.push_back(*std::min(low, high));
    if (low != high) kept.push_back(*std::max(low, high));
  }
  return kept;
}

Html draw_series(const Series& series, const Axis& across, const Axis& up) {
  constexpr size_t kMaxDots = 40;
  Html line;
  Html dots;
  for (const auto [x, y] : thinned(series.samples)) {
    line += markup("{:.1f},{:.1f} ", across.pixel(x), up.pixel(y));
    if (series.samples.size() > kMaxDots) continue;
    dots += markup(
        R"(<circle cx="{:.1f}" cy="{:.1f}" r="{}"><title>{}: {:.6g} at {:.6g}</title></circle>)",
        across.pixel(x), up.pixel(y), series.samples.size() == 1 ? 4 : 2, series.name, y, x);
  }
  return markup(R"(<g class="series {}"><title>{}</title><polyline points="{}"/>{}</g>)",
                series.colour, series.name, line, dots);
}

struct Bounds {
  Sample min{INFINITY, INFINITY};
  Sample max{-INFINITY, -INFINITY};
  bool whole_x = true;  ///< Whether every sample's `x` is a whole number.
};

Bounds bounds_of(const std::vector<Series>& all) {
  Bounds bounds;
  auto& [min, max, whole_x] = bounds;
  for (const Series& series : all) {
    for (const auto [x, y] : series.samples) {
      min = {std::min(min.x, x), std::min(min.y, y)};
      max = {std::max(max.x, x), std::max(max.y, y)};
      whole_x &= x == std::floor(x);
    }
  }
  return bounds;
}

/// `bottom` is where the grid ends.
Html framed(const Chart& chart, const Html& drawing, double bottom, double middle) {
  return markup(
      R"(<figure><figcaption>{0}</figcaption><svg viewBox="0 0 424 {3}" role="img" aria-label="{0}">)"
      R"({1}<text x="{5}" y="{4}" class="middle">{2}</text></svg></figure>)",
      chart.title, drawing, shortened(chart.x_label, 40), bottom + 38, bottom + 33, middle);
}

}  // namespace

bool is_flat(const std::vector<Series>& series) {
  const Bounds bounds = bounds_of(series);
  return bounds.min.y >= bounds.max.y;
}

Html draw(const Chart& chart) {
  auto [min, max, whole_x] = bounds_of(chart.series);
  if (min.x > max.x) return {};
  max.y = std::max(max.y, chart.ceiling.value_or(max.y));
  if (chart.from_zero) min = {std::min(min.x, 0.0), std::min(min.y, 0.0)};
  const Axis across(min.x, max.x, 68, 404, chart.logarithmic_x);
  const Axis up(min.y, max.y, 186, 14);
  Html drawing = across.as_horizontal(6, 194, whole_x);
  drawing += up.as_vertical(412, 60);
  for (const Series& series : chart.series | std::views::reverse) {
    drawing += draw_series(series, across, up);
  }
  return framed(chart, drawing, 194, 236);
}

Html draw_by_category(const Chart& chart, const std::vector<std::string>& categories) {
  const Bounds bounds = bounds_of(chart.series);
  if (bounds.min.x > bounds.max.x) return {};
  const auto rows = static_cast<double>(categories.size());
  const double row_pixels = std::max(188 / rows, 18.0);
  const double bottom = 6 + (rows * row_pixels);
  const auto pixel_of = [&](double row) { return 6 + ((row + 0.5) * row_pixels); };
  const Axis across(bounds.min.x, bounds.max.x, 140, 404);
  Html drawing = across.as_horizontal(6, bottom);
  for (size_t row = 0; row < categories.size(); ++row) {
    drawing += markup(
        R"(<path class="grid" d="M132 {0:.1f}H412"/><text x="126" y="{0:.1f}" dy="4" class="end">{1}<title>{2}</title></text>)",
        pixel_of(static_cast<double>(row)), shortened(categories[row], 16), categories[row]);
  }
  for (const Series& series : chart.series | std::views::reverse) {
    for (const auto [x, y] : series.samples) {
      drawing += markup(
          R"(<circle class="{}" cx="{:.1f}" cy="{:.1f}" r="4"><title>{}: {:.6g} with {}</title></circle>)",
          series.colour, across.pixel(x), pixel_of(y), series.name, x,
          categories.at(static_cast<size_t>(y)));
    }
  }
  return framed(chart, drawing, bottom, 272);
}

}  // namespace headrace::report
