#include "tune/search_store.h"

#include <algorithm>

#include "core/fail.h"
#include "train/metrics/metrics_json.h"
#include "train/metrics/score.h"
#include "train/run/restarts.h"
#include "train/run/run_store.h"
#include "tune/search_changes.h"
#include "tune/search_plan.h"
#include "tune/space.h"

namespace headrace::tune {
namespace {

constexpr int64_t kVersion = 1;

Point point_in(const train::Json& json, const Space& space) {
  auto point = json.get<Point>();
  if (!contains(space, point)) throw std::out_of_range("a point lies outside the space");
  return point;
}

/// A report is stored before its checkpoint, and a kill may come between the two. If that report
/// ended the round, other trials would inherit an older checkpoint.
int64_t unsaved_reports(const train::RunStore& run, const std::string& metric) {
  if (run.had_inherited()) return 0;
  const train::History& history = run.history();
  const std::vector<train::Checkpoint> stored = run.checkpoints().newest_first();
  if (stored.empty()) return std::ssize(history);
  const auto first = history.lower_bound(stored.front().state.reports);
  // A function that reports its own checkpoints apart from its metric may not repeat the metric.
  if (!stored.front().attached && first != history.begin() &&
      !std::prev(first)->second.contains(metric))
    return 0;
  return std::distance(first, history.end());
}

}  // namespace

int64_t trials_of_endless_search(const FitOptions& options) {
  if (!options.storage || !options.resume) return 0;
  const train::RunFolder storage(*options.storage, options.storage_options);
  train::Journal journal(train::RunFolder(train::latest_run_in(storage), options.storage_options));
  const std::vector<train::Journal::Entry> entries = journal.open().entries;
  const bool endless = std::ranges::any_of(
      entries, [](const train::Journal::Entry& it) { return it.fields.contains("endless"); });
  return endless ? std::ranges::count(entries, "draw", &train::Journal::Entry::event) : 0;
}

void inherit(Trial& trial, const Space& space, const Scheduler::Offspring& offspring,
             int64_t reports) {
  trial.inheritances.push_back({reports, offspring.donor, trial.point});
  trial.configs_before.push_back(trial.config);
  trial.point = offspring.point;
  trial.config = config_at(space, trial.point);
}

void take_result(Trial& trial, FitResult result, const FitOptions& options) {
  trial.history = std::move(result.history);
  trial.configs = std::move(result.configs);
  trial.earlier_config = earlier_config_of(trial, result.config.get(), options);
  trial.recorded_config = std::move(result.config);
  trial.run_id = std::move(result.status.run_id);
  trial.value = std::move(result.value);
  trial.checkpoint = std::move(result.checkpoint);
  trial.best_checkpoint = std::move(result.best_checkpoint);
  trial.time += result.status.time;
  trial.advice = std::move(result.status.advice);
  trial.score = train::final_score(trial.history, *options.metric);
}

SearchStore::SearchStore(const SearchOptions& options)
    : options_(options), writer_(options.fit, std::nullopt) {
  const train::Journal::Past journal = writer_.journal().open();
  past_.warnings = journal.damage;
  if (journal.entries.empty() && !writer_.folder().list("trials").empty()) {
    fail<DataError>(
        "the search in '{}' has trials but no journal, which says what their configs were. Restore "
        "it, or pass resume=False or another storage to start afresh",
        path());
  }
  for (const train::Journal::Entry& entry : journal.entries) {
    if (entry.event == "start") {
      fail<ArgumentError>("'{}' holds a run of fit, and no search; pass another storage", path());
    }
    if (entry.event == "search") check_same_search(entry.fields);
    try {
      replay(entry);
    } catch (const std::exception& error) {
      fail<DataError>("the journal of the search in '{}' is damaged: {}", path(), error.what());
    }
  }
  for (Trial& trial : past_.trials) {
    if (trial.state == Trial::State::kFailed && options.retry_failed) {
      trial.state = Trial::State::kWaiting;
      trial.error.clear();
    }
    read_run(trial);
  }
  Metrics fields = identity();
  if (is_endless(options)) fields["endless"] = true;
  writer_.journal().add({"search", fields, setup_of(options)});
}

Metrics SearchStore::identity() const {
  return {{"format", kVersion},
          {"space", describe(options_.space)},
          {"seed", fmt::to_string(options_.seed)},
          {"metric", *options_.fit.metric},
          {"mode", options_.fit.mode == Mode::kMin ? "min" : "max"}};
}

void SearchStore::check_same_search(const Metrics& fields) const {
  for (const auto& [name, value] : identity()) {
    const auto found = fields.find(name);
    if (found == fields.end() || found->second == value) continue;
    if (name == "format") {
      fail<StateError>("the search in '{}' is from a later Headrace; upgrade to resume it", path());
    }
    fail<ArgumentError>(
        "the search in '{}' has the {} {}, and this one {}. Pass the same to resume it, or another "
        "storage",
        path(), name, to_text(found->second), to_text(value));
  }
}

void SearchStore::replay(const train::Journal::Entry& entry) {
  const train::Json fields = train::metrics_to_json(entry.fields);
  std::vector<Trial>& trials = past_.trials;
  if (entry.event == "search") {
    replayed_setup_ = entry.metrics.empty() ? nullptr : std::make_shared<Metrics>(entry.metrics);
  } else if (entry.event == "draw") {
    past_.setups.push_back(replayed_setup_);
    if (fields.at("trial") != trials.size()) throw std::out_of_range("a trial's draw is missing");
    const Point point = point_in(fields.at("point"), options_.space);
    trials.push_back(
        {.index = std::ssize(trials), .point = point, .config = config_at(options_.space, point)});
  } else if (entry.event == "result") {
    Trial& trial = trials.at(fields.at("trial"));
    for (const auto state :
         {Trial::State::kFinished, Trial::State::kStopped, Trial::State::kFailed}) {
      if (fields.at("state").get<std::string>() == name_of(state)) trial.state = state;
    }
    trial.error = fields.value("error", "");
    trial.seconds = fields.at("seconds");
  } else if (entry.event == "round") {
    past_.rounds = fields.at("round");
    for (const train::Json& it : fields.at("offspring")) {
      inherit(trials.at(it.at("trial")), options_.space,
              {it.at("trial"), it.at("donor"), point_in(it.at("point"), options_.space)},
              fields.at("reports"));
    }
  }
}

void SearchStore::read_run(Trial& trial) {
  try {
    train::RunStore run(options_for(trial.index, options_.fit), trial_options_for(trial.index));
    FitResult result{.status = {.run_id = run.id()}};
    run.describe(result);
    take_result(trial, std::move(result), options_.fit);
    // The trial may have finished just before the search was killed.
    if (run.had_finished()) trial.state = Trial::State::kFinished;
    if (trial.state != Trial::State::kWaiting)
      past_.outboxes[trial.index] = std::make_unique<train::ReportOutbox>(run, options_.fit);
    if (trial.state == Trial::State::kWaiting && options_.scheduler &&
        options_.scheduler->round_reports())
      past_.unsaved_reports[trial.index] = unsaved_reports(run, *options_.fit.metric);
  } catch (const DataError& error) {
    past_.warnings.push_back(fmt::format("trial {} is lost: {}", trial.index, error.what()));
    trial.state = Trial::State::kFailed;
    trial.error = error.what();
  }
}

FitOptions SearchStore::options_for(int64_t trial, FitOptions options) const {
  options.storage = writer_.folder().path_of(train::trial_folder(trial));
  return options;
}

FitOptions SearchStore::options_for(const Trial& trial, FitOptions options) const {
  if (options.program.config) {
    for (const auto& [name, value] : trial.config) (*options.program.config)[name] = value;
  }
  return options_for(trial.index, std::move(options));
}

train::TrialOptions SearchStore::trial_options_for(int64_t trial) const {
  return {.index = trial, .search_folder = path(), .durable = options_.fit.storage.has_value()};
}

void SearchStore::note_draw(const Trial& trial, bool wait) {
  writer_.journal().add({"draw",
                         {{"trial", trial.index}, {"point", JsonText{train::dump(trial.point)}}},
                         trial.config});
  writer_.flush(wait);
}

void SearchStore::note_end(const Trial& trial) {
  Metrics fields = {{"trial", trial.index},
                    {"state", std::string(name_of(trial.state))},
                    {"seconds", trial.seconds}};
  if (!trial.error.empty()) fields["error"] = trial.error;
  writer_.journal().add({"result", fields});
  writer_.flush(/*wait=*/false);
}

std::vector<std::string> SearchStore::end_round(const std::vector<Scheduler::Offspring>& offspring,
                                                int64_t round, int64_t reports) {
  std::vector<std::string> warnings;
  train::Json list = train::Json::array();
  for (const auto& [trial, donor, point] : offspring) {
    const train::RunStore from(options_for(donor, options_.fit), trial_options_for(donor));
    train::RunStore to(options_for(trial, options_.fit), trial_options_for(trial));
    const std::optional<int64_t> saved = to.adopt_latest_of(from);
    const auto scored = [&](const auto& it) { return it.second.contains(*options_.fit.metric); };
    if (!saved) {
      warnings.emplace_back(
          "the trials have no checkpoints to pass on, so each round starts them afresh. "
          "Call attach, or report a checkpoint folder");
    } else if (std::any_of(from.history().lower_bound(*saved), from.history().end(), scored)) {
      warnings.push_back(fmt::format(
          "trial {} passes on a checkpoint from before the report that it was ranked by. That "
          "report had no checkpoint, or it was lost with a worker or damaged",
          donor));
    }
    to.close();
    maintain();
    list.push_back({{"trial", trial},
                    {"donor", donor},
                    {"point", point},
                    {"config", train::metrics_to_json(config_at(options_.space, point))}});
  }
  writer_.journal().add(
      {"round",
       {{"round", round}, {"reports", reports}, {"offspring", JsonText{train::dump(list)}}}});
  writer_.flush(/*wait=*/true);
  return warnings;
}

}  // namespace headrace::tune
