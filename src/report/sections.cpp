#include "report/sections.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <span>

#include "report/checkpoints.h"
#include "report/layout.h"
#include "report/lineage.h"
#include "report/metric_values.h"
#include "report/settings.h"
#include "report/timeline.h"
#include "train/metrics/metric_text.h"
#include "train/metrics/score.h"

namespace headrace::report {
namespace {

std::string superlative(Mode mode) {
  return mode == Mode::kMin ? "lowest" : "highest";
}

std::string score_text(std::optional<double> score, std::string_view otherwise = "none") {
  return score ? train::to_string(*score) : std::string(otherwise);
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
  Html content = side_by_side(draw(rate) += time.wait > 0 ? draw(wait) : Html());
  if (time.wait > 0) content += markup("<p>In all, {}.</p>", describe(time));
  if (!advice.empty()) content += markup(R"(<p class="note">{}.</p>)", advice);
  return section("Throughput and data wait", content);
}

Html incident_table(std::span<const Incident> incidents) {
  Html rows;
  for (const Incident& incident : incidents.last(std::min(incidents.size(), kMaxTableRows))) {
    rows += markup("<tr><td>{:.1f}<td>{}", incident.time, long_text(incident.text));
  }
  return table("events", {"seconds", "event"}, rows) +=
         left_out(incidents.size(), kMaxTableRows, "the latest");
}

Html trial_table(const SearchSummary& search, const std::set<std::string>& settings) {
  std::vector<std::string> headings = {"trial", "state", "last " + search.metric,
                                       superlative(search.mode) + " of any report", "reports"};
  headings.insert(headings.end(), settings.begin(), settings.end());
  headings.emplace_back();
  Html rows;
  for (size_t place = 0; place < std::min(search.trials.size(), kMaxTableRows); ++place) {
    const TrialSummary& trial = search.trials[place];
    rows +=
        markup(R"(<tr><td><i class="{}"></i>{}<td>{}<td>{}<td>{}<td>{})", colour_of_place(place),
               trial.index, outcome_of(trial.state), score_text(trial.score, ""),
               score_text(best_of_any_report(trial.run, search.metric, search.mode), ""),
               trial.run.history.size());
    const Metrics scored = trial.scored_settings();
    for (const std::string& name : settings) rows += markup("<td>{}", value_in(scored, name));
    rows += markup("<td>{}", long_text(trial.error));
  }
  return markup(
      "<p>The best trial is the one whose last report has the {} {}, unless it has "
      "failed.</p>{}{}{}",
      superlative(search.mode), search.metric, table("trials", headings, rows),
      left_out(search.trials.size(), kMaxTableRows, "the best"),
      left_out(search.trials.size(), kMaxDrawnTrials, "the best, in the curves and the timelines"));
}

Html best_trial_section(const TrialSummary& best, const std::string& metric) {
  return section(fmt::format("The best trial, {}", best.index),
                 markup("{}{}{}{}", metric_table(best.run, metric), checkpoint_table(best.run),
                        mix_tables(best.run), config_table(best.run)));
}

}  // namespace

Html run_sections(const RunSummary& run, double seconds) {
  const auto count = [&](Incident::Kind kind) {
    return fmt::to_string(std::ranges::count(run.incidents, kind, &Incident::kind));
  };
  Html tiles = markup("{}{}{}{}{}", figure_tile("state", run.status.state),
                      figure_tile("steps", fmt::to_string(run.status.steps)),
                      figure_tile("seconds", fmt::format("{:.1f}", seconds)),
                      figure_tile("failures", count(Incident::Kind::kFailure)),
                      figure_tile("resizes", count(Incident::Kind::kResize)));
  const std::string metric = run.metric.value_or("loss");
  if (run.metric) {
    tiles += figure_tile("last " + metric,
                         score_text(train::final_score(run.history | std::views::values, metric)));
    tiles += figure_tile(superlative(run.mode) + " of any report",
                         score_text(best_of_any_report(run, metric, run.mode)));
  }
  const std::vector<Drawn> drawn = {{"the run", "c0", &run}};
  Html page = markup("<dl>{}</dl>\n", tiles);
  page += section("Metrics", metric_charts(drawn, metric) += metric_table(run, metric));
  page += section("Checkpoints", checkpoint_table(run));
  page += section("Mix", mix_tables(run));
  page += section("Config", config_table(run));
  page += speed_section(drawn, run.status.time, run.status.advice);
  return page += section("Workers", draw_timeline(tracks_by_rank(run), run.incidents, seconds) +=
                                    incident_table(run.incidents));
}

Html search_sections(const SearchSummary& search, double seconds) {
  std::set<std::string> settings;
  std::vector<Drawn> drawn;
  std::map<int64_t, Track> tracks_by_index;
  TimeUse time;
  for (const TrialSummary& trial : search.trials) {
    for (const auto& [name, value] : trial.settings) settings.insert(name);
    time += trial.run.status.time;
    if (drawn.size() == kMaxDrawnTrials) continue;
    drawn.push_back(
        {fmt::format("trial {}", trial.index), colour_of_place(drawn.size()), &trial.run});
    tracks_by_index[trial.index] = {drawn.back().name, drawn.back().colour, trial.run.intervals,
                                    trial.run.incidents};
  }
  std::vector<Track> tracks;
  tracks.reserve(tracks_by_index.size());
  for (auto& [index, track] : tracks_by_index) tracks.push_back(std::move(track));
  const TrialSummary* const best = search.best();
  Html page =
      markup("<dl>{}{}{}{}</dl>\n", figure_tile("trials", fmt::to_string(search.trials.size())),
             figure_tile("seconds", fmt::format("{:.1f}", seconds)),
             figure_tile("best trial", best != nullptr ? fmt::to_string(best->index) : "none"),
             figure_tile("its last " + search.metric,
                         score_text(best != nullptr ? best->score : std::nullopt)));
  page += section("Trials", trial_table(search, settings));
  page += section("Metrics", metric_charts(drawn, search.metric));
  page += section("Settings", setting_charts(search, settings));
  page += section("Lineage", lineage(search));
  if (best != nullptr) page += best_trial_section(*best, search.metric);
  page += speed_section(drawn, time, best != nullptr ? best->run.status.advice : "");
  return page += section("Workers", draw_timeline(tracks, {}, seconds));
}

}  // namespace headrace::report
