#include "report/axis.h"

#include <algorithm>
#include <cmath>

namespace headrace::report {
namespace {

/// Returns at most seven ticks, at multiples of 1, 2 or 5 times a power of ten.
std::vector<double> even_ticks(double min, double max, bool whole) {
  const double min_step = std::max((max - min) / 6, whole ? 1.0 : 0.0);
  double step = std::pow(10, std::floor(std::log10(min_step)));
  for (const double factor : {2.0, 2.5, 2.0}) step *= step < min_step ? factor : 1;
  std::vector<double> values;
  for (int i = 0; i < 7; ++i) {
    const double tick = (std::ceil(min / step) + i) * step;
    if (tick <= max + (step / 1000)) values.push_back(tick);
  }
  return values;
}

}  // namespace

std::string short_number(double value) {
  const double size = std::abs(value);
  if (size >= 1e6 && size < 1e9) return fmt::format("{:.4g}M", value / 1e6);
  if (size >= 1e4 && size < 1e6) return fmt::format("{:.4g}k", value / 1e3);
  return fmt::format("{:.4g}", value);
}

Axis::Axis(double min, double max, double first_pixel, double last_pixel, bool logarithmic)
    : logarithmic_(logarithmic),
      min_(scaled(min)),
      max_(scaled(max)),
      first_pixel_(first_pixel),
      last_pixel_(last_pixel) {
  // Labels have four digits, and so could not tell the ends of a narrower range apart.
  const double narrowest = std::abs(max_) < 1e-200 ? 1 : std::abs(max_) / 100;
  if (max_ - min_ >= narrowest || (max_ == 0 && min_ < -1e-200)) return;
  if (min_ != 0) min_ -= narrowest / 2;
  max_ = min_ + (1.5 * narrowest);
}

double Axis::scaled(double value) const {
  return logarithmic_ ? std::log10(value) : std::clamp(value, -1e300, 1e300);
}

double Axis::pixel(double value) const {
  return std::lerp(first_pixel_, last_pixel_, (scaled(value) - min_) / (max_ - min_));
}

std::vector<double> Axis::ticks(bool whole) const {
  if (!logarithmic_) return even_ticks(min_, max_, whole);
  if (max_ - min_ < 2) return ticks_between_powers(whole);
  std::vector<double> values = even_ticks(min_, max_, /*whole=*/true);
  for (double& value : values) value = std::pow(10, value);
  return values;
}

/// A short logarithmic axis would have one power of ten, or none.
std::vector<double> Axis::ticks_between_powers(bool whole) const {
  std::vector<double> values;
  for (const double factor : {1, 2, 5, 10, 20, 50, 100, 200, 500}) {
    const double tick = factor * std::pow(10, std::floor(min_));
    if (scaled(tick) >= min_ && scaled(tick) <= max_) values.push_back(tick);
  }
  if (values.size() >= 2) return values;
  return even_ticks(std::pow(10, min_), std::pow(10, max_), whole);
}

Html Axis::as_horizontal(double from, double to, bool whole) const {
  Html html;
  for (const double tick : ticks(whole)) {
    html += markup(
        R"(<path class="grid" d="M{0:.1f} {1}V{2}"/><text x="{0:.1f}" y="{3}" class="middle">{4}</text>)",
        pixel(tick), from, to, to + 15, short_number(tick));
  }
  return html;
}

Html Axis::as_vertical(double from, double to) const {
  Html html;
  for (const double tick : ticks(/*whole=*/false)) {
    html += markup(
        R"(<path class="grid" d="M{1} {0:.1f}H{2}"/><text x="{3}" y="{0:.1f}" dy="4" class="end">{4}</text>)",
        pixel(tick), from, to, to - 6, short_number(tick));
  }
  return html;
}

}  // namespace headrace::report
