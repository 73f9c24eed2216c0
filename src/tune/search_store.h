#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "headrace/search.h"
#include "train/driver/trial_options.h"
#include "train/run/report_outbox.h"
#include "train/run/run_writer.h"

namespace headrace::tune {

/// A search's folder: its journal, and a run's folder for each trial.
class SearchStore {
 public:
  /// Locks the folder. Throws ArgumentError if it holds a search of another space or metric.
  explicit SearchStore(const SearchOptions& options);

  struct Past {
    std::vector<Trial> trials;  ///< The trials whose settings had been drawn.
    int64_t rounds = 0;         ///< The number of rounds that have ended.
    std::vector<std::string> warnings;
    /// For each trial, the data, sampler and scheduler that it was drawn under, if that is
    /// recorded.
    std::vector<std::shared_ptr<const Metrics>> setups;
    /// By trial, how many of its last reports it must make again before its round can end.
    std::map<int64_t, int64_t> unsaved_reports;
    /// By trial, the outboxes of those that have ended, and so will get no driver.
    std::map<int64_t, std::unique_ptr<train::ReportOutbox>> outboxes;
  };
  Past take_past() { return std::move(past_); }

  [[nodiscard]] const std::string& path() const { return writer_.folder().path(); }

  /// Returns `options` with the trial's own folder as `storage`, and its settings in the config.
  [[nodiscard]] FitOptions options_for(const Trial& trial, FitOptions options) const;

  /// Returns `options` with the trial's own folder as `storage`.
  [[nodiscard]] FitOptions options_for(int64_t trial, FitOptions options) const;
  [[nodiscard]] train::TrialOptions trial_options_for(int64_t trial) const;

  /// Records a trial's settings. With `wait`, they are in storage when this returns.
  void note_draw(const Trial& trial, bool wait);
  void note_end(const Trial& trial);

  /// Gives each trial its donor's last checkpoint, and then records the round. Repeating it after a
  /// crash is harmless, since no donor has trained further. Returns warnings about donors whose
  /// checkpoint was missing or stale.
  std::vector<std::string> end_round(const std::vector<Scheduler::Offspring>& offspring,
                                     int64_t round, int64_t reports);

  void maintain() { writer_.maintain(); }
  void close() { writer_.close(); }

 private:
  void check_same_search(const Metrics& fields) const;
  void replay(const train::Journal::Entry& entry);
  void read_run(Trial& trial);
  [[nodiscard]] Metrics identity() const;

  const SearchOptions& options_;
  train::RunWriter writer_;
  Past past_;
  std::shared_ptr<const Metrics> replayed_setup_;
};

/// Returns the number of trials that the search in `options.storage` has drawn, if it was begun
/// with a time budget in place of a number of trials. Otherwise it returns 0. It changes nothing.
int64_t trials_of_endless_search(const FitOptions& options);

/// Moves a trial to the settings that it has inherited.
void inherit(Trial& trial, const Space& space, const Scheduler::Offspring& offspring,
             int64_t reports);

/// Copies the result of a trial's run into the trial.
void take_result(Trial& trial, FitResult result, const FitOptions& options);

}  // namespace headrace::tune
