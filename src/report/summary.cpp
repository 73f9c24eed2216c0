#include "report/summary.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "core/fail.h"
#include "core/thread/parallel_for.h"
#include "headrace/trial.h"
#include "train/metrics/metric_text.h"
#include "train/metrics/metrics_json.h"
#include "train/metrics/score.h"
#include "train/run/journal.h"
#include "train/run/restarts.h"

namespace headrace::report {
namespace {

using Entries = std::vector<train::Journal::Entry>;

double number_in(const train::Journal::Entry& entry, const std::string& name) {
  return std::clamp(train::finite_in(entry.fields, name).value_or(0), 0.0, 1e18);
}

std::string text_in(const train::Journal::Entry& entry, const std::string& name) {
  const auto found = entry.fields.find(name);
  return found == entry.fields.end() ? "" : train::to_string(found->second);
}

/// Converts timestamps to seconds of running time, which leave out the gaps between drivers.
class RunClock {
 public:
  /// `opening` is the first event that each driver writes.
  void add(const Entries& entries, std::string_view opening) {
    for (const train::Journal::Entry& entry : entries) {
      moments_[number_in(entry, "time")].opens |= entry.event == opening;
    }
  }

  /// Call this after the last `add`. Returns the whole run's seconds.
  double settle() {
    double seconds = 0;
    std::optional<double> before;
    for (auto& [time, moment] : moments_) {
      if (before && !moment.opens) seconds += time - *before;
      moment.seconds = seconds;
      before = time;
    }
    return seconds;
  }

  double operator()(const train::Journal::Entry& entry) const {
    return moments_.at(number_in(entry, "time")).seconds;
  }

 private:
  struct Moment {
    bool opens = false;
    double seconds = 0;
  };
  std::map<double, Moment> moments_;
};

std::optional<Incident> incident_of(const train::Journal::Entry& entry, double time) {
  using enum Incident::Kind;
  const std::string steps = text_in(entry, "steps");
  std::string outcome = fmt::format(" in {:.2f} s", number_in(entry, "seconds"));
  if (entry.fields.contains("world_size"))
    outcome += ", as a group of " + text_in(entry, "world_size");
  const auto incident = [time](Incident::Kind kind, std::string text) {
    return Incident{time, kind, std::move(text)};
  };
  if (entry.event == "failure") {
    return incident(kFailure,
                    fmt::format("Failure near step {}: {}", steps, text_in(entry, "cause")));
  }
  if (entry.event == "end" && entry.fields.contains("cause")) {
    return incident(kFailure, "Failed for good: " + text_in(entry, "cause"));
  }
  if (entry.event == "recovered") return incident(kOther, "Recovered" + outcome);
  if (entry.event == "resized") return incident(kResize, "Resized" + outcome);
  if (entry.event == "capacity")
    return incident(kOther, "The capacity is " + text_in(entry, "capacity"));
  if (entry.event == "resume")
    return incident(kOther, "Resumed from the checkpoint at step " + steps);
  if (entry.event == "damage")
    return incident(kOther, "A damaged checkpoint: " + text_in(entry, "reason"));
  return std::nullopt;
}

std::vector<GroupInterval> intervals_of(const Entries& entries, const RunClock& clock) {
  std::vector<GroupInterval> intervals;
  bool open = false;
  double min_workers = 0;
  for (const train::Journal::Entry& entry : entries) {
    const std::string& event = entry.event;
    if (event == "start") min_workers = number_in(entry, "min_workers");
    if (open && event != "start")
      intervals.back().end = std::max(clock(entry), intervals.back().begin);
    if (event == "start" || event == "failure" || event == "end" ||
        (event == "capacity" && number_in(entry, "capacity") < min_workers)) {
      open = false;
    }
    if (event != "group") continue;
    intervals.push_back(
        {clock(entry), clock(entry), train::count_in(entry.fields, "world_size").value_or(1)});
    open = true;
  }
  return intervals;
}

RunSummary summarize_run(const Entries& entries, const RunClock& clock) {
  RunSummary run{.intervals = intervals_of(entries, clock)};
  TimeUse earlier_drivers;
  for (const train::Journal::Entry& entry : entries) {
    train::replay_onto(run.history, entry);
    if (auto incident = incident_of(entry, clock(entry)))
      run.incidents.push_back(std::move(*incident));
    if (entry.fields.contains("steps")) run.steps = static_cast<int64_t>(number_in(entry, "steps"));
    if (entry.event == "start") {
      run.state = "unfinished";
      earlier_drivers = run.time;
    }
    if (entry.event == "pace") {
      run.rows_per_second.push_back({clock(entry), number_in(entry, "rows_per_second")});
      run.wait_percent.push_back({clock(entry), 100 * number_in(entry, "wait_share")});
    }
    if (entry.event == "end") run.state = text_in(entry, "state");
    if (number_in(entry, "wait_seconds") == 0) continue;
    run.advice = text_in(entry, "advice");
    run.time = earlier_drivers;
    for (const auto& [name, part] : kTimeParts)
      run.time.*part += number_in(entry, std::string(name) + "_seconds");
  }
  return run;
}

void inherit_configs(const train::Journal::Entry& round, std::vector<TrialSummary>& trials) {
  const train::Json offspring = train::metrics_to_json(round.fields)["offspring"];
  for (const train::Json& it : offspring) {
    if (!it.contains("config") || !it["config"].is_object()) continue;
    const auto index = train::count_in(train::metrics_from_json(it), "trial");
    if (index && *index < std::ssize(trials))
      trials[*index].config = train::metrics_from_json(it["config"]);
  }
}

/// Reads the search's own journal. It leaves each trial's `run` empty.
SearchSummary summarize_search(const Entries& entries) {
  SearchSummary search;
  std::vector<TrialSummary>& trials = search.trials;
  for (const train::Journal::Entry& entry : entries) {
    const std::optional<int64_t> index = train::count_in(entry.fields, "trial");
    if (entry.event == "search") {
      search.metric = text_in(entry, "metric");
      search.maximises = text_in(entry, "mode") == "max";
    } else if (entry.event == "draw" && index == std::ssize(trials)) {
      trials.push_back({*index, entry.metrics});
    } else if (entry.event == "result" && index && *index < std::ssize(trials)) {
      trials[*index].state = text_in(entry, "state");
      trials[*index].error = text_in(entry, "error");
    } else if (entry.event == "round") {
      inherit_configs(entry, trials);
    }
  }
  return search;
}

void rank_trials(SearchSummary& search) {
  for (TrialSummary& trial : search.trials) {
    if (trial.state == name_of(Trial::State::kFailed)) continue;
    trial.score = train::final_score(trial.run.history | std::views::values, search.metric);
  }
  std::ranges::stable_sort(search.trials, {}, [&](const TrialSummary& trial) {
    return std::pair(!trial.score, trial.score.value_or(0) * (search.maximises ? -1 : 1));
  });
}

}  // namespace

Summary read_summary(const train::RunFolder& given, const StorageOptions& storage) {
  const train::RunFolder folder(train::latest_run_in(given), storage);
  train::Journal::Past own = train::Journal(folder).open();
  if (own.entries.empty() && own.damage.empty()) {
    fail<NotFoundError>("'{}' has no journal; give the folder that was the storage of fit or tune",
                        folder.path());
  }
  Summary summary{.path = folder.path(), .warnings = std::move(own.damage)};
  RunClock clock;
  if (std::ranges::count(own.entries, "search", &train::Journal::Entry::event) == 0) {
    clock.add(own.entries, "start");
    summary.seconds = clock.settle();
    summary.run = summarize_run(own.entries, clock);
    return summary;
  }
  SearchSummary& search = summary.search.emplace(summarize_search(own.entries));
  std::vector<train::Journal::Past> journals(search.trials.size());
  parallel_for(std::ssize(journals), folder.remote() ? 32 : 1, [&](int64_t i, int /*worker*/) {
    journals[i] =
        train::Journal(train::RunFolder(folder.path_of(train::trial_folder(i)), storage)).open();
  });
  clock.add(own.entries, "search");
  for (const train::Journal::Past& journal : journals) clock.add(journal.entries, "search");
  summary.seconds = clock.settle();
  for (TrialSummary& trial : search.trials) {
    trial.run = summarize_run(journals[trial.index].entries, clock);
    std::ranges::copy(journals[trial.index].damage, std::back_inserter(summary.warnings));
  }
  rank_trials(search);
  return summary;
}

}  // namespace headrace::report
