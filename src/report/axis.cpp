#include "report/axis.h"

#include <algorithm>
#include <cmath>

namespace headrace::report {

std::string brief_number(double value) {
  const double size = std::abs(value);
  if (size >= 1e6 && size < 1e9) return fmt::format("{:.4g}M", value / 1e6);
  if (size >= 1e4 && size < 1e6) return fmt::format("{:.4g}k", value / 1e3);
  return fmt::format("{:.4g}", value);
}

Axis::Axis(double least, double most, double first_pixel, double last_pixel, bool logarithmic)
    : logarithmic_(logarithmic),
      least_(scaled(least)),
      most_(scaled(most)),
      first_pixel_(first_pixel),
      last_pixel_(last_pixel) {
  // Labels have four digits, and so could not tell the ends of a narrower range apart.
  const double narrowest = std::abs(most_) < 1e-200 ? 1 : std::abs(most_) / 100;
  if (most_ - least_ >= narrowest || (most_ == 0 && least_ < -1e-200)) return;
  if (least_ != 0) least_ -= narrowest / 2;
  most_ = least_ + (1.5 * narrowest);
}

double Axis::scaled(double value) const {
  return logarithmic_ ? std::log10(value) : std::clamp(value, -1e300, 1e300);
}

double Axis::pixel(double value) const {
  return std::lerp(first_pixel_, last_pixel_, (scaled(value) - least_) / (most_ - least_));
}

/// At most seven, at multiples of 1, 2 or 5 times a power of ten.
std::vector<double> Axis::ticks() const {
  const double least_step = std::max((most_ - least_) / 6, logarithmic_ ? 1.0 : 0.0);
  double step = std::pow(10, std::floor(std::log10(least_step)));
  for (const double factor : {2.0, 2.5, 2.0}) step *= step < least_step ? factor : 1;
  std::vector<double> values;
  for (int i = 0; i < 7; ++i) {
    const double tick = (std::ceil(least_ / step) + i) * step;
    if (tick <= most_ + (step / 1000)) values.push_back(logarithmic_ ? std::pow(10, tick) : tick);
  }
  return values;
}

Html Axis::as_horizontal(double from, double to) const {
  Html html;
  for (const double tick : ticks()) {
    html += markup(
        R"(<path class="grid" d="M{0:.1f} {1}V{2}"/><text x="{0:.1f}" y="{3}" class="middle">{4}</text>)",
        pixel(tick), from, to, to + 15, brief_number(tick));
  }
  return html;
}

Html Axis::as_vertical(double from, double to) const {
  Html html;
  for (const double tick : ticks()) {
    html += markup(
        R"(<path class="grid" d="M{1} {0:.1f}H{2}"/><text x="{3}" y="{0:.1f}" dy="4" class="end">{4}</text>)",
        pixel(tick), from, to, to - 6, brief_number(tick));
  }
  return html;
}

}  // namespace headrace::report
