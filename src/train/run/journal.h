#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "headrace/metrics.h"
#include "train/driver/trial_options.h"
#include "train/run/run_folder.h"

namespace headrace::train {

/// What has happened in a run, as JSON lines. S3 cannot append, so the lines are kept in small
/// numbered files, and the last is replaced whole. No way of dying leaves half a line.
class Journal {
 public:
  static constexpr int kVersion = 1;

  struct Entry {
    std::string event;
    Metrics facts;
    Metrics metrics;  ///< The user's, kept apart so that no name is reserved.
  };

  struct Past {
    std::vector<Entry> entries;
    std::vector<std::string> damage;  ///< Says which files had lines that could not be read.
  };

  explicit Journal(RunFolder folder) : folder_(std::move(folder)) {}

  /// Reads what earlier drivers wrote; new entries follow it. Throws StateError for a later format.
  Past open();

  /// Thread-safe, and does no I/O.
  void add(const Entry& entry);

  /// Writes what has been added. One thread at a time.
  void flush();

 private:
  RunFolder folder_;
  int64_t file_ = 0;
  std::string written_;  ///< That file's content.
  std::mutex mutex_;
  std::string pending_;
};

/// A fact that is a count. Nothing if it is missing or absurd.
std::optional<int64_t> whole_in(const Metrics& facts, const char* name);

/// Does to a history what the entry says, if it is a report or a rewind.
void replay_onto(History& history, const Journal::Entry& entry);

}  // namespace headrace::train
