#include "report/summary.h"

#include <algorithm>

#include "core/fail.h"
#include "core/thread/parallel_for.h"
#include "report/search_journal.h"
#include "train/checkpoint/checkpoint_files.h"
#include "train/checkpoint/checkpoint_listing.h"
#include "train/checkpoint/retention.h"
#include "train/run/restarts.h"

namespace headrace::report {
namespace {

/// Leaves out the checkpoints that a driver has found damaged, and warns of a damaged manifest.
void read_checkpoints(const train::RunFolder& folder, train::Journal::Past& journal,
                      RunSummary& run) {
  std::set<std::string> damaged;
  for (const train::Journal::Entry& entry : journal.entries) {
    if (entry.event == "damage") damaged.insert(text_in(entry, "name"));
  }
  train::CheckpointIndex index({.metric = run.metric, .mode = run.mode});
  for (const auto& [name, found] : train::list_checkpoints(folder)) {
    if (!found.published || damaged.contains(name)) continue;
    try {
      index.add(run.checkpoints.emplace(name, train::read_manifest(folder, name)).first->second);
    } catch (const Error& error) {
      // A run that is going on may have removed it just now.
      if (!folder.has(train::checkpoint_path(name, train::Checkpoint::kManifest))) continue;
      journal.damage.push_back(fmt::format("the checkpoint '{}' is left out: {}",
                                           folder.path_of(train::checkpoint_path(name)),
                                           error.what()));
    }
  }
  run.path = folder.path();
  run.latest_checkpoint = index.latest();
  run.best_checkpoint = index.best();
  for (const auto& [name, checkpoint] : run.checkpoints) {
    // Not every entry of the journal that counts steps counts rows.
    if (checkpoint.state.version.steps == run.status.steps) run.status.rows = checkpoint.state.rows;
  }
}

void read_search(const train::RunFolder& folder, const Entries& entries,
                 const StorageOptions& storage, Summary& summary) {
  SearchSummary& search = summary.search.emplace(summarize_search(entries, summary.warnings));
  const int threads = folder.remote() ? 32 : 1;
  const auto folder_of = [&](int64_t trial) {
    return train::RunFolder(folder.path_of(train::trial_folder(trial)), storage);
  };
  std::vector<train::Journal::Past> journals(search.trials.size());
  parallel_for(std::ssize(journals), threads, [&](int64_t i, int /*worker*/) {
    journals[i] = train::Journal(folder_of(i)).open();
  });
  RunClock clock;
  clock.add(entries, "search");
  for (const train::Journal::Past& journal : journals) clock.add(journal.entries, "search");
  summary.seconds = clock.settle();
  parallel_for(std::ssize(journals), threads, [&](int64_t i, int /*worker*/) {
    RunSummary& run = search.trials[i].run = summarize_run(journals[i].entries, clock);
    const Trial::State state = search.trials[i].state;
    const bool has_run = state == Trial::State::kFinished || state == Trial::State::kStopped;
    if (has_run && journals[i].entries.empty()) {
      journals[i].damage.push_back(
          fmt::format("'{}' has no journal, so trial {} has no score", folder_of(i).path(), i));
    }
    run.metric = search.metric;
    run.mode = search.mode;
    read_checkpoints(folder_of(i), journals[i], run);
  });
  for (const train::Journal::Past& journal : journals)
    std::ranges::copy(journal.damage, std::back_inserter(summary.warnings));
  rank_trials(search);
}

}  // namespace

Summary read_summary(const train::RunFolder& given, const StorageOptions& storage) {
  const train::RunFolder folder(train::latest_run_in(given), storage);
  train::Journal::Past own = train::Journal(folder).open();
  if (own.entries.empty() && own.damage.empty()) {
    if (!given.has("")) fail<NotFoundError>("'{}' does not exist", given.path());
    fail<NotFoundError>("'{}' has no journal; give the folder that was the storage of fit or tune",
                        folder.path());
  }
  Summary summary{.path = folder.path()};
  if (std::ranges::count(own.entries, "search", &train::Journal::Entry::event) > 0) {
    read_search(folder, own.entries, storage, summary);
  } else {
    RunClock clock;
    clock.add(own.entries, "start");
    summary.seconds = clock.settle();
    summary.run = summarize_run(own.entries, clock);
    read_checkpoints(folder, own, summary.run);
  }
  summary.warnings.insert(summary.warnings.begin(), own.damage.begin(), own.damage.end());
  return summary;
}

}  // namespace headrace::report
