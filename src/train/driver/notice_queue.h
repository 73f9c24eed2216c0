#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "core/progress.h"
#include "headrace/job.h"
#include "train/driver/throughput_meter.h"
#include "train/job_state.h"

namespace headrace::train {

/// A bounded queue of a run's notices for the user. It also writes the progress line, and the
/// summary at the end.
class NoticeQueue {
 public:
  /// A trial's queue shows no progress and no summary, because its search does.
  NoticeQueue(const FitOptions& options, std::optional<int64_t> trial);

  void post(Notice notice);

  /// Adds a message from Headrace itself.
  void post_line(std::string_view text);
  void post_start(const std::string& run_id);
  void post_report(Metrics metrics);

  [[nodiscard]] bool wants_progress(double now) const { return shows_ && now >= next_seconds_; }
  void show_progress(double now, JobState state, const JobStatus& status,
                     const ThroughputMeter& throughput);
  void post_summary(double now, JobState state, const JobStatus& status);

  [[nodiscard]] bool empty() const { return notices_.empty(); }

  /// Whether workers' output should wait until some notices are taken.
  [[nodiscard]] bool full() const;
  std::vector<Notice> take();

 private:
  void add(Notice notice);
  void erase_bar();

  std::optional<int64_t> trial_;
  bool posts_start_;
  bool terminal_;
  bool may_pause_;  ///< A debugger may hold the run, and no progress line should interrupt it.
  bool shows_;
  bool bar_drawn_ = false;
  int64_t shown_steps_ = 0;
  double next_seconds_ = kQuietSeconds;
  std::vector<Notice> notices_;
  size_t bytes_ = 0;
};

}  // namespace headrace::train
