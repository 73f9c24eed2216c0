#include "report/lineage.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "report/axis.h"
#include "report/layout.h"
#include "train/metrics/metric_text.h"

namespace headrace::report {
namespace {

using TrialsByIndex = std::map<int64_t, const TrialSummary*>;

/// The reports of the metric after number `begin`, up to number `end`, as one trial made them.
struct Stretch {
  const TrialSummary* trial;
  int64_t begin;
  int64_t end;
};

/// Follows the best trial's weights back through its donors. The earliest stretch comes first.
std::vector<Stretch> descent_of_best(const SearchSummary& search, const TrialsByIndex& trials) {
  std::vector<Stretch> descent;
  const TrialSummary* trial = search.best();
  for (int64_t end = trial != nullptr ? trial->scores : 0; end > 0;) {
    InheritanceSummary last{.donor = trial->index};
    for (const InheritanceSummary& it : trial->inheritances) {
      if (it.reports < end) last = it;
    }
    descent.push_back({trial, last.reports, end});
    trial = trials.at(last.donor);
    end = last.reports;
  }
  std::ranges::reverse(descent);
  return descent;
}

Html descent_table(const SearchSummary& search, const std::vector<Stretch>& descent) {
  if (descent.empty()) return {};
  std::vector<std::string> headings = {"reports", "trial"};
  headings.insert(headings.end(), search.space.begin(), search.space.end());
  Html rows;
  for (const auto& [trial, begin, end] : descent) {
    rows +=
        begin + 1 == end ? markup("<tr><td>{}", end) : markup("<tr><td>{} to {}", begin + 1, end);
    rows += markup("<td>{}", trial->index);
    for (const std::string& name : search.space)
      rows += markup("<td>{}", value_in(trial->settings_at(end), name));
  }
  return markup("<p>The best trial's weights were trained with these settings in turn.</p>{}",
                table("descent", headings, rows));
}

std::string describe_inheritance(const InheritanceSummary& inheritance, const TrialSummary& heir,
                                 const TrialSummary& donor) {
  std::string text = fmt::format("After report {}, trial {} went on from trial {}",
                                 inheritance.reports, heir.index, donor.index);
  const Metrics& now = heir.settings_at(inheritance.reports + 1);
  for (const auto& [name, before] : donor.settings_at(inheritance.reports)) {
    if (!now.contains(name) || now.at(name) == before) continue;
    text += fmt::format("\n{}: {} to {}", name, train::to_string(before),
                        train::to_string(now.at(name)));
  }
  return text;
}

/// Draws a line for each trial, and a curve from each donor to its heir. An heir's own line ends
/// where its weights were dropped.
Html family_tree(const SearchSummary& search, const TrialsByIndex& trials,
                 const std::vector<Stretch>& descent) {
  constexpr double kRowPixels = 26;
  constexpr double kBendPixels = 22;
  std::map<int64_t, double> heights;
  int64_t reports = 1;
  for (const TrialSummary& trial : search.trials | std::views::take(kMaxDrawnTrials)) {
    heights[trial.index] = 0;
    reports = std::max(reports, trial.scores);
  }
  double bottom = 0;
  for (auto& [index, height] : heights) height = (bottom += kRowPixels) - (kRowPixels / 2);
  const Axis axis(0, static_cast<double>(reports), 84, 1040);
  const auto across = [&](int64_t report) { return axis.pixel(static_cast<double>(report)); };
  Html drawing = axis.as_horizontal(0, bottom, /*whole=*/true);
  for (const auto& [trial, begin, end] : descent) {
    if (!heights.contains(trial->index)) continue;
    drawing += markup(R"(<path class="descent" d="M{:.1f} {}H{:.1f}"/>)", across(begin),
                      heights.at(trial->index), across(end));
  }
  for (size_t place = 0; place < heights.size(); ++place) {
    const TrialSummary& trial = search.trials[place];
    const double y = heights.at(trial.index);
    Html line = markup("M{:.1f} {}", across(0), y);
    Html branches;
    for (const InheritanceSummary& it : trial.inheritances) {
      const double x = across(it.reports);
      line += markup("H{:.1f}M{:.1f} {}", x, x + kBendPixels, y);
      // A donor that is not drawn has its place at the top edge.
      const double from = heights.contains(it.donor) ? heights.at(it.donor) : 0;
      branches += markup(
          R"(<g class="series"><title>{0}</title><path class="branch" d="M{1:.1f} {2}C{3:.1f} {2} {1:.1f} {4} {3:.1f} {4}"/>)"
          R"(<circle cx="{1:.1f}" cy="{2}" r="4"/></g>)",
          describe_inheritance(it, trial, *trials.at(it.donor)), x, from, x + kBendPixels, y);
    }
    drawing += markup(
        R"(<text x="76" y="{0}" dy="4" class="end">trial {1}</text><g class="{2}"><path class="branch" d="{3}H{4:.1f}"/>{5}</g>)",
        y, trial.index, colour_of_place(place), line, across(trial.scores), branches);
  }
  return markup(
      R"(<figure class="timeline"><svg viewBox="0 0 1080 {}" role="img" aria-label="Lineage">{})"
      R"(<text x="562" y="{}" class="middle">reports of {}</text></svg><p class="legend">)"
      "A dot marks a checkpoint that another trial went on from. The best trial's ancestors are "
      "shaded.</p></figure>",
      bottom + 38, drawing, bottom + 33, shortened(search.metric, 80));
}

}  // namespace

Html lineage(const SearchSummary& search) {
  if (std::ranges::all_of(search.trials,
                          [](const TrialSummary& it) { return it.inheritances.empty(); }))
    return {};
  TrialsByIndex trials;
  for (const TrialSummary& trial : search.trials) trials[trial.index] = &trial;
  const std::vector<Stretch> descent = descent_of_best(search, trials);
  return family_tree(search, trials, descent) += descent_table(search, descent);
}

}  // namespace headrace::report
