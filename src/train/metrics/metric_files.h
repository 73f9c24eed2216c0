#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "core/stopwatch.h"
#include "headrace/metrics.h"
#include "train/run/run_folder.h"

namespace headrace::train {

/// Keeps a run's history where other tools read it: `metrics.jsonl`, and `tensorboard/`. Both
/// follow from the journal, and are never read back.
class MetricFiles {
 public:
  void add(int64_t index, const Metrics& metrics, double unix_seconds);

  /// Drops the reports from `index` on.
  void rewind(int64_t index);

  /// The writing that is due, for another thread to do; or nothing. It is due less often as the run
  /// ages, but at once if this is the `last` call.
  std::function<void()> take_work(const RunFolder& folder, bool last);

 private:
  struct Encoded {
    std::string line;
    std::string event;
  };

  std::map<int64_t, Encoded> reports_;
  bool changed_ = false;

  /// TensorBoard does not notice a file that is replaced, so each write adds one with the new
  /// events.
  int64_t event_files_ = 0;
  int64_t next_index_ = 0;
  Stopwatch age_;
  double due_seconds_ = 0;
};

}  // namespace headrace::train
