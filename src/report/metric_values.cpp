#include "report/metric_values.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "report/layout.h"
#include "train/metrics/score.h"

namespace headrace::report {
namespace {

constexpr size_t kMaxCharts = 60;

/// Whether every report has a step number, which can then be the horizontal axis.
bool has_steps(const RunSummary& run) {
  return std::ranges::all_of(
      run.history, [](const auto& report) { return train::finite_in(report.second, "step") > 0; });
}

/// What the reports have held under one name.
struct Course {
  Metric last;
  std::vector<Sample> samples;  ///< The finite numbers.
};

std::map<std::string, Course> courses_of(const RunSummary& run, bool by_step) {
  std::map<std::string, Course> courses;
  for (const auto& [index, report] : run.history) {
    const double x = by_step ? *train::finite_in(report, "step") : static_cast<double>(index + 1);
    for (const auto& [name, value] : report) {
      if (name == "step" || name == "epoch") continue;
      Course& course = courses[name];
      course.last = value;
      if (const auto y = train::finite_in(report, name)) course.samples.push_back({x, *y});
    }
  }
  return courses;
}

template <typename Value>
std::vector<std::string> names_in(const std::map<std::string, Value>& map,
                                  const std::string& first) {
  const auto keys = map | std::views::keys;
  std::vector<std::string> names(keys.begin(), keys.end());
  std::ranges::stable_partition(names, [&](const std::string& name) { return name == first; });
  return names;
}

Html extremes_of(const Course& course, std::string_view unit) {
  if (course.samples.empty()) return markup("<td><td>");
  const Sample& low = *std::ranges::min_element(course.samples, {}, &Sample::y);
  const Sample& high = *std::ranges::max_element(course.samples, {}, &Sample::y);
  if (low.y == high.y && train::number_of(course.last) == low.y)
    return markup(R"(<td class="soft" colspan="2">{})",
                  course.samples.size() > 1 ? "constant" : "reported once");
  const auto cell = [&](const Sample& at) {
    return markup(R"(<td>{:.6g} <span class="soft">at {} {:.0f}</span>)", at.y, unit, at.x);
  };
  return cell(low) += cell(high);
}

}  // namespace

std::optional<double> best_of_any_report(const RunSummary& run, const std::string& metric,
                                         Mode mode) {
  std::optional<double> best;
  for (const auto& [index, report] : run.history) {
    const std::optional<double> value = train::finite_in(report, metric);
    if (value && (!best || (mode == Mode::kMin ? *value < *best : *value > *best))) best = value;
  }
  return best;
}

Html metric_table(const RunSummary& run, const std::string& first) {
  const bool by_step = has_steps(run);
  const std::map<std::string, Course> courses = courses_of(run, by_step);
  Html rows;
  for (const std::string& name : names_in(courses, first) | std::views::take(kMaxTableRows)) {
    const Course& course = courses.at(name);
    rows += markup("<tr><td>{}<td>{}{}", name, value_text(course.last),
                   extremes_of(course, by_step ? "step" : "report"));
  }
  return table("values", {"metric", "last report", "lowest of any report", "highest of any report"},
               rows) += left_out(courses.size(), kMaxTableRows, "the first by name");
}

Html metric_charts(std::span<const Drawn> runs, const std::string& first) {
  const bool by_step =
      std::ranges::all_of(runs, [](const Drawn& it) { return has_steps(*it.run); });
  std::map<std::string, std::vector<Series>> lines;
  for (const Drawn& drawn : runs) {
    for (auto& [name, course] : courses_of(*drawn.run, by_step))
      lines[name].push_back({drawn.name, drawn.colour, std::move(course.samples)});
  }
  std::erase_if(lines, [](const auto& metric) { return is_flat(metric.second); });
  Html charts;
  for (const std::string& name : names_in(lines, first) | std::views::take(kMaxCharts)) {
    charts += draw({.title = name,
                    .x_label = by_step ? "step" : "report",
                    .series = std::move(lines.at(name))});
  }
  return side_by_side(charts) += left_out(lines.size(), kMaxCharts, "the first by name");
}

}  // namespace headrace::report
