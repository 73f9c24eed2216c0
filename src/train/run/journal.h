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

/// A run's events, as JSON lines. S3 cannot append, so the lines are kept in small numbered files,
/// and the last file is replaced atomically. A crash therefore never leaves half a line.
class Journal {
 public:
  static constexpr int kVersion = 1;

  struct Entry {
    std::string event;
    Metrics fields;
    Metrics metrics;  ///< The user's metrics are kept apart, so that no name is reserved.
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

  /// Writes the entries that have been added. Only one thread may call it at a time.
  void flush();

 private:
  RunFolder folder_;
  int64_t file_ = 0;
  std::string written_;  ///< The content of file number `file_`.
  std::mutex mutex_;
  std::string pending_;
};

/// Returns a field that holds a count, or nothing if it is missing, negative or above 2^30.
std::optional<int64_t> count_in(const Metrics& fields, const char* name);

/// Returns a field that holds a text, or an empty text.
std::string text_in(const Metrics& fields, const char* name);

/// Returns the run's id, or an empty text if no driver has recorded one.
std::string run_id_in(const std::vector<Journal::Entry>& entries);

/// Applies a "report" or "rewind" entry to a history, and ignores other entries.
void replay_onto(History& history, const Journal::Entry& entry);

}  // namespace headrace::train
