#include "report/search_journal.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "headrace/printable.h"
#include "train/metrics/metrics_json.h"
#include "train/metrics/score.h"

namespace headrace::report {
namespace {

/// The settings that were drawn, by the text of their point.
using Draws = std::map<std::string, Metrics>;

/// The first searches recorded only the point that a trial inherited, which a draw may explain.
std::optional<Metrics> inherited_settings(const train::Json& offspring, const Draws& draws) {
  if (offspring.contains("config") && offspring["config"].is_object())
    return train::metrics_from_json(offspring["config"]);
  const auto drawn = draws.find(train::dump(offspring.value("point", train::Json())));
  return drawn == draws.end() ? std::nullopt : std::optional(drawn->second);
}

void follow_round(const train::Journal::Entry& round, const Draws& draws,
                  std::vector<TrialSummary>& trials, std::vector<std::string>& warnings) {
  const int64_t reports = train::count_in(round.fields, "reports").value_or(0);
  const train::Json all = train::metrics_to_json(round.fields)["offspring"];
  for (const train::Json& offspring : all) {
    if (!offspring.is_object()) continue;
    const Metrics fields = train::metrics_from_json(offspring);
    const auto index = train::count_in(fields, "trial");
    const auto donor = train::count_in(fields, "donor");
    if (!index || !donor || std::max(*index, *donor) >= std::ssize(trials)) continue;
    const std::optional<Metrics> settings = inherited_settings(offspring, draws);
    if (!settings) {
      warnings.push_back(
          fmt::format("the journal does not say which settings trial {} had after report {}, so "
                      "they are left out",
                      *index, reports));
    }
    TrialSummary& heir = trials[*index];
    heir.inheritances.push_back(
        {.reports = reports, .donor = *donor, .config_before = heir.settings});
    heir.settings = settings.value_or(Metrics());
  }
}

void follow_result(const train::Journal::Entry& result, TrialSummary& trial) {
  using enum Trial::State;
  for (const Trial::State state : {kFinished, kStopped, kFailed}) {
    if (text_in(result, "state") == name_of(state)) trial.state = state;
  }
  trial.error = text_in(result, "error");
  trial.seconds = number_in(result, "seconds");
}

/// A key of the config that was changed between trials is a setting like those of the space.
void add_changed_keys(SearchSummary& search) {
  train::ConfigLog::Config first;
  ConfigChanges changes;
  for (const TrialSummary& trial : search.trials) {
    const train::ConfigLog::Config config = trial.run.config();
    if (!first) first = config;
    if (config) changes.merge(train::changes_between(*first, *config));
  }
  for (TrialSummary& trial : search.trials) {
    const train::ConfigLog::Config config = trial.run.config();
    for (const auto& [key, before] : changes) {
      if (config && config->contains(key) && !search.space.contains(key))
        trial.settings[key] = config->at(key);
    }
  }
}

}  // namespace

SearchSummary summarize_search(const Entries& entries, std::vector<std::string>& warnings) {
  SearchSummary search;
  std::vector<TrialSummary>& trials = search.trials;
  Draws draws;
  std::string domains;  // Such as ", lr=loguniform(0.001, 0.1), x=uniform(0, 1)".
  for (const train::Journal::Entry& entry : entries) {
    const std::optional<int64_t> index = train::count_in(entry.fields, "trial");
    if (entry.event == "search") {
      search.metric = text_in(entry, "metric");
      search.mode = mode_in(entry);
      domains = ", " + text_in(entry, "space");
    } else if (entry.event == "draw" && index == std::ssize(trials)) {
      trials.push_back({*index, entry.metrics});
      draws[text_in(entry, "point")] = entry.metrics;
      for (const auto& [name, value] : entry.metrics) search.space.insert(name);
    } else if (entry.event == "result" && index && *index < std::ssize(trials)) {
      follow_result(entry, trials[*index]);
    } else if (entry.event == "round") {
      follow_round(entry, draws, trials, warnings);
    }
  }
  for (const std::string& name : search.space) {
    if (domains.find(", " + printable(name) + "=loguniform(") != std::string::npos)
      search.logarithmic.insert(name);
  }
  return search;
}

void rank_trials(SearchSummary& search) {
  add_changed_keys(search);
  for (TrialSummary& trial : search.trials) {
    trial.score = train::final_score(trial.run.history | std::views::values, search.metric);
    trial.scores = std::ranges::count_if(
        trial.run.history, [&](const auto& it) { return it.second.contains(search.metric); });
    if (trial.state != Trial::State::kWaiting) continue;
    // The trial may have finished just before the search was killed.
    if (trial.run.status.state == name_of(Trial::State::kFinished))
      trial.state = Trial::State::kFinished;
    for (const GroupInterval& interval : trial.run.intervals)
      trial.seconds += interval.end - interval.begin;
  }
  std::ranges::stable_sort(search.trials, {}, [&](const TrialSummary& trial) {
    return std::pair(!trial.is_ranked(),
                     trial.score.value_or(0) * (search.mode == Mode::kMax ? -1 : 1));
  });
}

}  // namespace headrace::report
