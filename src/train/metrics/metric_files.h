#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "core/stopwatch.h"
#include "headrace/metrics.h"
#include "train/run/run_folder.h"

namespace headrace::train {

/// Exports a run's history for other tools, as `metrics.jsonl` and `tensorboard/`. Both are derived
/// from the journal, and are never read back.
class MetricFiles {
 public:
  void add(int64_t index, const Metrics& metrics, double unix_seconds);

  /// Drops the reports from `index` on.
  void rewind(int64_t index);

  /// Returns the writes that are due, for another thread to run, or an empty function. Writes
  /// become less frequent as the run gets older, but are due at once on the `last` call.
  std::function<void()> take_work(const RunFolder& folder, bool last);

 private:
  struct Encoded {
    std::string line;
    std::string event;
  };

  std::map<int64_t, Encoded> reports_;
  bool changed_ = false;

  /// TensorBoard does not notice a replaced file, so each write adds a file with the new events.
  int64_t event_files_ = 0;
  int64_t next_index_ = 0;
  Stopwatch age_;
  double due_seconds_ = 0;
};

}  // namespace headrace::train
