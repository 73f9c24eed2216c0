#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "headrace/search.h"
#include "train/driver/trial_options.h"
#include "train/run/run_writer.h"

namespace headrace::tune {

/// A search's folder: its journal, and a run's folder for each trial.
class SearchStore {
 public:
  /// Takes the folder. Throws ArgumentError if it holds a search of another space or metric.
  explicit SearchStore(const SearchOptions& options);

  struct Past {
    std::vector<Trial> trials;  ///< Those that had been drawn.
    int64_t rounds = 0;         ///< That have ended.
    std::vector<std::string> warnings;
  };
  Past take_past() { return std::move(past_); }

  [[nodiscard]] const std::string& path() const { return logbook_.folder().path(); }

  /// The search's options for one trial, with its own storage.
  [[nodiscard]] FitOptions options_for(int64_t trial, FitOptions options) const;
  [[nodiscard]] train::TrialOptions terms_for(int64_t trial) const;

  /// The draw is on storage when this returns, if `wait`.
  void note_draw(const Trial& trial, bool wait);
  void note_end(const Trial& trial);

  /// Gives each trial its donor's last checkpoint, and then records the round. Doing it again after
  /// a crash does no harm, since no donor has moved. False if some donor had no checkpoint.
  bool end_round(const std::vector<Scheduler::Offspring>& offspring, int64_t round,
                 int64_t reports);

  void maintain() { logbook_.maintain(); }
  void close() { logbook_.close(); }

 private:
  void check_same_search(const Metrics& facts) const;
  void replay(const train::Journal::Entry& entry);
  void read_run(Trial& trial);
  [[nodiscard]] Metrics identity() const;

  const SearchOptions& options_;
  train::RunWriter logbook_;
  Past past_;
};

/// Moves a trial to the settings that it has inherited.
void inherit(Trial& trial, const Space& space, const Scheduler::Offspring& offspring,
             int64_t reports);

/// Fills in what a trial's run has left.
void take_result(Trial& trial, FitResult result, const FitOptions& options);

}  // namespace headrace::tune
