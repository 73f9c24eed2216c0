#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "core/stopwatch.h"
#include "headrace/fit_options.h"
#include "train/run/run_store.h"

namespace headrace::train {

/// Decides which reports the caller is told of, and records which of them it has dealt with, so
/// that a resumed run can pass on the rest.
///
/// Each report that is passed on has a serial number in the journal. The last number that the
/// caller has confirmed is in a file of its own, because a slow caller outlasts the journal's
/// writer. Reports without a number, as in older folders, are owed to nobody.
///
/// One thread may add reports while another confirms them.
class ReportOutbox {
 public:
  ReportOutbox(const RunStore& store, const FitOptions& options);

  /// Returns the stored reports that were never confirmed. They must be passed on before any other.
  std::vector<Metrics> take_unconfirmed();

  struct Posting {
    bool due = false;  ///< Whether the report must now be passed on.
    std::optional<int64_t> serial;
  };

  /// A report that is made again, as after a recovery, is due only if its values have changed.
  Posting add(int64_t index, const Metrics& metrics);

  /// Confirms the earliest report that is still open. On remote storage it saves once a second.
  void confirm();

  /// Writes down what has been confirmed. A failure is ignored, since it only causes repeats.
  void save();

 private:
  struct Posted {
    size_t hash = 0;
    std::optional<int64_t> serial;
  };

  bool tells_;
  std::optional<RunFolder> folder_;  ///< It is set if confirmations are recorded.
  std::vector<Metrics> unconfirmed_;
  std::map<int64_t, Posted> posted_;  ///< By index.
  int64_t last_serial_ = 0;

  std::mutex mutex_;  ///< Guards `open_`.
  std::deque<int64_t> open_;

  int64_t confirmed_ = 0;
  int64_t saved_ = 0;
  std::optional<Stopwatch> since_saved_;
};

}  // namespace headrace::train
