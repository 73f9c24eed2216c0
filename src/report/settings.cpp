#include "report/settings.h"

#include <algorithm>
#include <ranges>

#include "report/layout.h"
#include "train/metrics/metric_text.h"
#include "train/metrics/score.h"

namespace headrace::report {
namespace {

constexpr size_t kMaxCategories = 30;

/// A trial that has both a score and the setting.
struct Dot {
  Series series;
  const Metric* value;
  double score;
};

Html score_by_number(const std::vector<Dot>& dots, const std::string& metric,
                     const std::string& setting, bool logarithmic) {
  Chart chart{metric + " by " + setting, setting};
  double min = INFINITY;
  double max = 0;
  for (const Dot& dot : dots) {
    const double value = *train::number_of(*dot.value);
    chart.series.emplace_back(dot.series).samples = {{value, dot.score}};
    min = std::min(min, value);
    max = std::max(max, value);
  }
  chart.logarithmic_x = min > 0 && (logarithmic || max >= 100 * min);
  return draw(chart);
}

/// The category with the best score comes first.
Html score_by_category(const std::vector<Dot>& dots, const std::string& metric,
                       const std::string& setting) {
  Chart chart{metric + " by " + setting, metric};
  std::vector<std::string> categories;
  for (const Dot& dot : dots) {
    const std::string category = train::to_string(*dot.value);
    const size_t row = std::ranges::find(categories, category) - categories.begin();
    if (row == kMaxCategories) {
      chart.title =
          fmt::format("{} by {}, for its best {} values", metric, setting, kMaxCategories);
      continue;
    }
    if (row == categories.size()) categories.push_back(category);
    chart.series.emplace_back(dot.series).samples = {{dot.score, static_cast<double>(row)}};
  }
  return draw_by_category(chart, categories);
}

/// Returns the number of reports after which a trial first inherited.
std::optional<int64_t> first_inheritance(const SearchSummary& search) {
  std::optional<int64_t> first;
  for (const TrialSummary& trial : search.trials) {
    for (const InheritanceSummary& it : trial.inheritances)
      first = std::min(it.reports, first.value_or(it.reports));
  }
  return first;
}

/// Returns the metric in the report of this number, which counts from 1.
std::optional<double> score_at(const TrialSummary& trial, const std::string& metric,
                               int64_t number) {
  for (const auto& [index, report] : trial.run.history) {
    if (report.contains(metric) && --number == 0) return train::finite_in(report, metric);
  }
  return std::nullopt;
}

/// Judges by the `report` of that number, or else by the last.
Html score_by_setting(const SearchSummary& search, const std::string& setting,
                      std::optional<int64_t> report) {
  std::vector<Dot> dots;
  bool numbers = true;
  for (size_t place = 0; place < std::min(search.trials.size(), kMaxTableRows); ++place) {
    const TrialSummary& trial = search.trials[place];
    const Metrics& settings = report ? trial.settings_at(*report) : trial.settings;
    const std::optional<double> score =
        report ? score_at(trial, search.metric, *report) : trial.score;
    if (!score || !(report || trial.is_ranked()) || !settings.contains(setting)) continue;
    dots.push_back({{fmt::format("trial {}", trial.index), colour_of_place(place)},
                    &settings.at(setting),
                    *score});
    numbers &= train::finite_in(settings, setting).has_value();
  }
  if (std::ranges::all_of(dots, [&](const Dot& dot) { return *dot.value == *dots.front().value; }))
    return {};
  std::ranges::stable_sort(
      dots, {}, [&](const Dot& dot) { return search.mode == Mode::kMin ? dot.score : -dot.score; });
  if (!numbers) return score_by_category(dots, search.metric, setting);
  return score_by_number(dots, search.metric, setting, search.logarithmic.contains(setting));
}

}  // namespace

Html config_table(const RunSummary& run) {
  const train::ConfigLog::Config config = run.config();
  if (!config) return {};
  Html rows;
  for (const auto& [key, value] : *config | std::views::take(kMaxTableRows))
    rows += markup("<tr><td>{}<td>{}", key, value_text(train::in_full(value)));
  return table("config", {"config key", "value"}, rows) +=
         left_out(config->size(), kMaxTableRows, "the first by name");
}

Html setting_charts(const SearchSummary& search, const std::set<std::string>& settings) {
  const std::optional<int64_t> report = first_inheritance(search);
  Html charts;
  for (const std::string& setting : settings) charts += score_by_setting(search, setting, report);
  if (charts.source.empty() || !report) return side_by_side(charts);
  return markup(
      "<p>These are the settings as drawn, and the scores at report {}. After that, trials "
      "inherit each other's weights.</p>{}",
      *report, side_by_side(charts));
}

}  // namespace headrace::report
