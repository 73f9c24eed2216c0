#include "report/sections.h"

#include <algorithm>
#include <map>
#include <set>
#include <span>

#include "report/timeline.h"
#include "train/error_summary.h"
#include "train/metrics/metric_text.h"
#include "train/metrics/score.h"

namespace headrace::report {
namespace {

constexpr size_t kMaxCharts = 60;
constexpr size_t kMaxTableRows = 1000;
constexpr size_t kMaxDrawnTrials = 50;
constexpr size_t kColours = 8;

/// A run that is drawn as one line in each chart.
struct Drawn {
  std::string name;
  std::string colour;
  const RunSummary* run;
};

Html section(std::string_view title, const Html& content) {
  return content.source.empty() ? Html()
                                : markup("<section><h2>{}</h2>{}</section>\n", title, content);
}

Html side_by_side(const Html& charts) {
  return charts.source.empty() ? Html() : markup(R"(<div class="charts">{}</div>)", charts);
}

Html left_out(size_t all, size_t shown, std::string_view which) {
  return all <= shown ? Html() : markup("<p>Of {}, only {} are shown: {}.</p>", all, shown, which);
}

Html figure_tile(std::string_view name, std::string_view value) {
  return markup("<div><dt>{}</dt><dd>{}</dd></div>", name, value);
}

/// Shows a traceback as a one-line summary that expands on a click.
Html long_text(const std::string& text) {
  if (text.find('\n') == std::string::npos) return escape(text);
  return markup("<details><summary>{}</summary><pre>{}</pre></details>",
                train::summarize_error(text), text);
}

/// Whether every report has a step number, which can then be the horizontal axis.
bool has_steps(std::span<const Drawn> runs) {
  return std::ranges::all_of(runs, [](const Drawn& drawn) {
    return std::ranges::all_of(drawn.run->history, [](const auto& report) {
      return train::finite_in(report.second, "step") > 0;
    });
  });
}

/// Returns the names of the numeric metrics, with `first` before the others.
std::vector<std::string> metric_names(std::span<const Drawn> runs, const std::string& first) {
  std::set<std::string> found;
  for (const Drawn& drawn : runs) {
    for (const auto& [index, report] : drawn.run->history) {
      for (const auto& [name, value] : report) {
        if (train::number_of(value) && name != "step" && name != "epoch") found.insert(name);
      }
    }
  }
  std::vector<std::string> names(found.begin(), found.end());
  std::ranges::stable_partition(names, [&](const std::string& name) { return name == first; });
  return names;
}

Html metric_charts(std::span<const Drawn> runs, const std::string& first) {
  const std::vector<std::string> names = metric_names(runs, first);
  const bool by_step = has_steps(runs);
  Html charts;
  for (const std::string& name : std::span(names).first(std::min(names.size(), kMaxCharts))) {
    Chart chart{name, by_step ? "step" : "report"};
    for (const Drawn& drawn : runs) {
      Series series{drawn.name, drawn.colour};
      for (const auto& [index, report] : drawn.run->history) {
        const double x =
            by_step ? *train::finite_in(report, "step") : static_cast<double>(index + 1);
        if (const auto y = train::finite_in(report, name)) series.samples.push_back({x, *y});
      }
      chart.series.push_back(std::move(series));
    }
    charts += draw(chart);
  }
  return section("Metrics",
                 side_by_side(charts) += left_out(names.size(), kMaxCharts, "the first by name"));
}

Html speed_section(std::span<const Drawn> runs, const TimeUse& time, const std::string& advice) {
  Chart rate{.title = "Rows a second", .x_label = "seconds", .from_zero = true};
  Chart wait{.title = "Waiting for data, % of the time",
             .x_label = "seconds",
             .from_zero = true,
             .ceiling = 10};
  for (const Drawn& drawn : runs) {
    rate.series.push_back({drawn.name, drawn.colour, drawn.run->rows_per_second});
    wait.series.push_back({drawn.name, drawn.colour, drawn.run->wait_percent});
  }
  Html content = side_by_side(draw(rate) += draw(wait));
  if (time.wait > 0) content += markup("<p>In all, {}.</p>", describe(time));
  if (!advice.empty()) content += markup(R"(<p class="note">{}.</p>)", advice);
  return section("Throughput and data wait", content);
}

Html incident_table(std::span<const Incident> incidents) {
  if (incidents.empty()) return {};
  Html rows;
  for (const Incident& incident : incidents.last(std::min(incidents.size(), kMaxTableRows))) {
    rows += markup("<tr><td>{:.1f}<td>{}", incident.time, long_text(incident.text));
  }
  return markup(R"(<div class="table"><table><tr><th>seconds<th>event{}</table></div>{})", rows,
                left_out(incidents.size(), kMaxTableRows, "the latest"));
}

std::string colour_of_place(size_t place) {
  return place < kColours ? fmt::format("c{}", place) : "grey";
}

Html trial_table(const SearchSummary& search, const std::set<std::string>& settings) {
  Html rows = markup("<tr><th>trial<th>state<th>{}<th>reports", search.metric);
  for (const std::string& name : settings) rows += markup("<th>{}", name);
  rows += markup("<th>");
  for (size_t place = 0; place < std::min(search.trials.size(), kMaxTableRows); ++place) {
    const TrialSummary& trial = search.trials[place];
    rows += markup(R"(<tr><td><i class="{}"></i>{}<td>{}<td>{}<td>{})", colour_of_place(place),
                   trial.index, trial.state, trial.score ? train::to_string(*trial.score) : "",
                   trial.run.history.size());
    for (const std::string& name : settings) {
      rows += markup("<td>{}",
                     trial.config.contains(name) ? train::to_string(trial.config.at(name)) : "");
    }
    rows += markup("<td>{}", long_text(trial.error));
  }
  return markup(R"(<div class="table"><table id="trials">{}</table></div>{})", rows,
                left_out(search.trials.size(), kMaxTableRows, "the best"));
}

/// Draws a dot for each trial, if the setting is a number.
Html score_by_setting(const SearchSummary& search, const std::string& setting) {
  Chart chart{search.metric + " by " + setting, setting};
  double min = INFINITY;
  double max = 0;
  for (size_t place = 0; place < std::min(search.trials.size(), kMaxTableRows); ++place) {
    const TrialSummary& trial = search.trials[place];
    const std::optional<double> value = train::finite_in(trial.config, setting);
    if (!value || !trial.score) continue;
    chart.series.push_back(
        {fmt::format("trial {}", trial.index), colour_of_place(place), {{*value, *trial.score}}});
    min = std::min(min, *value);
    max = std::max(max, *value);
  }
  chart.logarithmic_x = min > 0 && max >= 100 * min;
  return draw(chart);
}

}  // namespace

Html run_sections(const RunSummary& run, double seconds) {
  const auto count = [&](Incident::Kind kind) {
    return fmt::to_string(std::ranges::count(run.incidents, kind, &Incident::kind));
  };
  Html page = markup("<dl>{}{}{}{}{}</dl>\n", figure_tile("state", run.state),
                     figure_tile("steps", fmt::to_string(run.steps)),
                     figure_tile("seconds", fmt::format("{:.1f}", seconds)),
                     figure_tile("failures", count(Incident::Kind::kFailure)),
                     figure_tile("resizes", count(Incident::Kind::kResize)));
  const std::vector<Drawn> drawn = {{"the run", "c0", &run}};
  page += metric_charts(drawn, "loss");
  page += speed_section(drawn, run.time, run.advice);
  return page += section("Workers", draw_timeline(tracks_by_rank(run), run.incidents, seconds) +=
                                    incident_table(run.incidents));
}

Html search_sections(const SearchSummary& search, double seconds) {
  std::set<std::string> settings;
  std::vector<Drawn> drawn;
  std::map<int64_t, Track> tracks_by_index;
  TimeUse time;
  for (const TrialSummary& trial : search.trials) {
    for (const auto& [name, value] : trial.config) settings.insert(name);
    time += trial.run.time;
    if (drawn.size() == kMaxDrawnTrials) continue;
    drawn.push_back(
        {fmt::format("trial {}", trial.index), colour_of_place(drawn.size()), &trial.run});
    tracks_by_index[trial.index] = {drawn.back().name, drawn.back().colour, trial.run.intervals,
                                    trial.run.incidents};
  }
  std::vector<Track> tracks;
  tracks.reserve(tracks_by_index.size());
  for (auto& [index, track] : tracks_by_index) tracks.push_back(std::move(track));
  const TrialSummary* const best =
      !search.trials.empty() && search.trials.front().score ? search.trials.data() : nullptr;
  Html page =
      markup("<dl>{}{}{}{}</dl>\n", figure_tile("trials", fmt::to_string(search.trials.size())),
             figure_tile("seconds", fmt::format("{:.1f}", seconds)),
             figure_tile("best trial", best != nullptr ? fmt::to_string(best->index) : "none"),
             figure_tile((search.maximises ? "highest " : "lowest ") + search.metric,
                         best != nullptr ? train::to_string(*best->score) : "none"));
  page += section("Trials", trial_table(search, settings) +=
                            left_out(search.trials.size(), kMaxDrawnTrials,
                                     "the best, in the curves and the timeline"));
  page += metric_charts(drawn, search.metric);
  Html dots;
  for (const std::string& setting : settings) dots += score_by_setting(search, setting);
  page += section("Settings", side_by_side(dots));
  page += speed_section(drawn, time, best != nullptr ? best->run.advice : "");
  return page += section("Workers", draw_timeline(tracks, {}, seconds));
}

}  // namespace headrace::report
