#include "report/chart.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <span>

#include "report/axis.h"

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

}  // namespace

Html draw(const Chart& chart) {
  Sample min{INFINITY, INFINITY};
  Sample max{-INFINITY, chart.ceiling.value_or(-INFINITY)};
  for (const Series& series : chart.series) {
    for (const auto [x, y] : series.samples) {
      min = {std::min(min.x, x), std::min(min.y, y)};
      max = {std::max(max.x, x), std::max(max.y, y)};
    }
  }
  if (min.x > max.x) return {};
  if (chart.from_zero) min = {std::min(min.x, 0.0), std::min(min.y, 0.0)};
  const Axis across(min.x, max.x, 68, 404, chart.logarithmic_x);
  const Axis up(min.y, max.y, 186, 14);
  Html drawing = across.as_horizontal(6, 194);
  drawing += up.as_vertical(412, 60);
  for (const Series& series : chart.series | std::views::reverse) {
    drawing += draw_series(series, across, up);
  }
  return markup(
      R"(<figure><figcaption>{0}</figcaption><svg viewBox="0 0 424 232" role="img" aria-label="{0}">)"
      R"({1}<text x="236" y="227" class="middle">{2}</text></svg></figure>)",
      chart.title, drawing, chart.x_label);
}

}  // namespace headrace::report
