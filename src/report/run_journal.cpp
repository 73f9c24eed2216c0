#include "report/run_journal.h"

#include <algorithm>

#include "train/metrics/metric_text.h"
#include "train/metrics/score.h"

namespace headrace::report {
namespace {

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

void follow_status(JobStatus& status, const train::Journal::Entry& entry) {
  for (const auto& [name, count] :
       {std::pair("epoch", &status.epoch), {"steps", &status.steps}, {"rows", &status.rows}}) {
    if (entry.fields.contains(name)) *count = static_cast<int64_t>(number_in(entry, name));
  }
  if (entry.event == "start") status.state = "unfinished";
  if (entry.event == "end") status.state = text_in(entry, "state");
  if (entry.event == "failure") ++status.failures;
  if (entry.event == "recovered" || entry.event == "resized") {
    status.recoveries.push_back({entry.event == "resized", number_in(entry, "seconds"),
                                 train::count_in(entry.fields, "world_size").value_or(0)});
  }
}

void follow_config(RunSummary& run, const train::Journal::Entry& entry, double time) {
  if (const auto& before = run.configs.latest(); before && entry.event == "config") {
    run.incidents.push_back(
        {time, Incident::Kind::kOther,
         "The config changed: " +
             train::describe(train::changes_between(*before, entry.metrics), entry.metrics)});
  }
  run.configs.follow(entry);
}

}  // namespace

double number_in(const train::Journal::Entry& entry, const std::string& name) {
  return std::clamp(train::finite_in(entry.fields, name).value_or(0), 0.0, 1e18);
}

std::string text_in(const train::Journal::Entry& entry, const std::string& name) {
  const auto found = entry.fields.find(name);
  return found == entry.fields.end() ? "" : train::to_string(found->second);
}

Mode mode_in(const train::Journal::Entry& entry) {
  return text_in(entry, "mode") == "max" ? Mode::kMax : Mode::kMin;
}

RunSummary summarize_run(const Entries& entries, const RunClock& clock) {
  RunSummary run{.intervals = intervals_of(entries, clock)};
  JobStatus& status = run.status;
  status.run_id = train::run_id_in(entries);
  TimeUse earlier_drivers;
  for (const train::Journal::Entry& entry : entries) {
    train::replay_onto(run.history, entry);
    follow_status(status, entry);
    follow_config(run, entry, clock(entry));
    if (auto incident = incident_of(entry, clock(entry)))
      run.incidents.push_back(std::move(*incident));
    if (entry.event == "start") {
      earlier_drivers = status.time;
      run.metric =
          entry.fields.contains("metric") ? std::optional(text_in(entry, "metric")) : std::nullopt;
      run.mode = mode_in(entry);
    }
    if (entry.event == "pace") {
      if (entry.fields.contains("rows_per_second"))
        run.rows_per_second.push_back({clock(entry), number_in(entry, "rows_per_second")});
      run.wait_percent.push_back({clock(entry), 100 * number_in(entry, "wait_share")});
    }
    if (number_in(entry, "wait_seconds") == 0) continue;
    status.advice = text_in(entry, "advice");
    status.time = earlier_drivers;
    for (const auto& [name, part] : kTimeParts)
      status.time.*part += number_in(entry, std::string(name) + "_seconds");
  }
  if (!run.history.empty()) status.metrics = run.history.rbegin()->second;
  return run;
}

}  // namespace headrace::report
